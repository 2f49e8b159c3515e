//! After the tokens have differed: finds out why, and tells every process the same.

use lpf_core::{Context, Pid};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::registry::Name;
use crate::{Error, Result};

/// What one process wants of a sync.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Claim {
    pub is_ending: bool,
    pub pushes: usize,
    pub sizes_digest: u64,
    /// `None` is a wildcard.
    pub pops: Vec<Option<Name>>,
    /// If all processes have a wildcard in the same place, it takes the first of these that all have.
    pub nulls: Vec<Name>,
    pub tag_size: usize,
}

/// How a sync can go ahead after all.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Settlement {
    /// What a wildcard stands for, in each place.
    pub pops: Vec<Name>,
    pub sizes_differ: bool,
}

/// Process 0 hears every claim and announces the outcome. All processes must call this together.
pub(crate) fn arbitrate(
    cx: &mut Context,
    claim: &Claim,
    is_safe: bool,
) -> lpf_core::Result<Result<Settlement>> {
    let claims: Vec<Claim> = tell(cx, 1, claim)?;
    let outcome = if claims.is_empty() { Err(Error::Fatal) } else { judge(&claims, is_safe) };
    Ok(tell(cx, claims.len() as Pid, &outcome)?.pop().unwrap_or(Err(Error::Fatal)))
}

/// Sends `value` to the first `listeners` processes, and returns what this one was sent.
fn tell<T>(cx: &mut Context, listeners: Pid, value: &T) -> lpf_core::Result<Vec<T>>
where
    T: Serialize + DeserializeOwned,
{
    let bytes = postcard::to_stdvec(value).map_err(lpf_core::Error::other)?;
    let letters: Vec<_> = (0..listeners).map(|pid| (pid, bytes.as_slice())).collect();
    let heard = cx.consult("bsplib_sync", &letters)?;
    heard.iter().map(|(_, bytes)| postcard::from_bytes(bytes).map_err(lpf_core::Error::other)).collect()
}

fn judge(claims: &[Claim], is_safe: bool) -> Result<Settlement> {
    let differ = |part: fn(&Claim) -> u64| claims.iter().any(|claim| part(claim) != part(&claims[0]));
    if claims.iter().any(|claim| claim.is_ending) {
        Err(Error::Fatal)
    } else if differ(|claim| claim.pushes as u64) {
        Err(Error::PushMismatch)
    } else if differ(|claim| claim.pops.len() as u64) {
        Err(Error::PopMismatch)
    } else if differ(|claim| claim.tag_size as u64) {
        Err(Error::TagSizeMismatch)
    } else {
        let pops = match_pops(claims, is_safe).ok_or(Error::PopMismatch)?;
        Ok(Settlement { pops, sizes_differ: differ(|claim| claim.sizes_digest) })
    }
}

fn match_pops(claims: &[Claim], is_safe: bool) -> Option<Vec<Name>> {
    let mut named = Vec::new();
    let mut taken = FxHashSet::default();
    for place in 0..claims[0].pops.len() {
        let mut names = claims.iter().filter_map(|claim| claim.pops[place]);
        let first = names.next();
        if let Some(first) = first {
            let is_sound = taken.insert(first) && names.all(|name| name == first);
            if is_safe && !is_sound {
                return None;
            }
        }
        named.push(first);
    }

    let mut holders = FxHashMap::<Name, usize>::default();
    claims.iter().flat_map(|claim| &claim.nulls).for_each(|&name| *holders.entry(name).or_default() += 1);
    let mut null_everywhere =
        claims[0].nulls.iter().copied().filter(|name| holders[name] == claims.len() && !taken.contains(name));
    named.into_iter().map(|name| name.or_else(|| null_everywhere.next())).collect()
}
