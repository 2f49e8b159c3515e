//! What all processes must have done alike since the last sync.

use serde::{Deserialize, Serialize};

use crate::{Pid, SlotId};

/// A sequence of events, as a count and a digest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub count: u64,
    digest: u64,
}

impl Tally {
    #[inline(always)]
    fn add(&mut self, event: u64) {
        self.count += 1;
        self.digest = mix(self.digest, event);
    }
}

/// One step of a digest. The constant keeps a zero from cancelling out, so that counts show too.
#[inline(always)]
pub(crate) const fn mix(digest: u64, word: u64) -> u64 {
    let product = (digest ^ word ^ 0x2545_f491_4f6c_dd1d) as u128 * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> 64) as u64
}

#[inline(always)]
pub(crate) fn name_digest(name: &str) -> u64 {
    name.bytes().fold(0, |digest, byte| digest.rotate_left(7) ^ u64::from(byte))
}

#[derive(Clone, Copy, Debug)]
struct Collective {
    name: &'static str,
    root: Option<Pid>,
    size: usize,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Agreement {
    pub registrations: Tally,
    pub deregistrations: Tally,
    pub collectives: Tally,
    last_deregistered: Option<SlotId>,
    last_collective: Option<Collective>,
}

impl Agreement {
    pub fn register(&mut self, element: u32) {
        self.registrations.add(element.into());
    }

    pub fn deregister(&mut self, slot: SlotId) {
        self.deregistrations.add(slot.0);
        self.last_deregistered = Some(slot);
    }

    #[inline(always)]
    pub fn collective(&mut self, name: &'static str, root: Option<Pid>, size: usize, detail: u64) {
        let root_digest = root.map_or(0, |root| (u64::from(root) + 1) << 32);
        self.collectives.add(mix(name_digest(name) ^ root_digest, size as u64) ^ detail);
        self.last_collective = Some(Collective { name, root, size });
    }

    pub fn last_collective_name(&self) -> Option<&'static str> {
        self.last_collective.map(|collective| collective.name)
    }

    #[inline(always)]
    pub fn digest(&self) -> u64 {
        self.registrations.digest
            ^ self.deregistrations.digest.rotate_left(21)
            ^ self.collectives.digest.rotate_left(42)
    }

    /// The three tallies, each with its account in words.
    pub fn accounts(&self) -> [(Tally, String); 3] {
        let registered = format!("made {}", self.registrations.count);
        let deregistered = match self.last_deregistered {
            Some(last) => format!("made {}, the last of slot {}", self.deregistrations.count, last.0),
            None => "made none".to_owned(),
        };
        let called = match self.last_collective {
            Some(Collective { name, root, size }) => {
                let root = root.map(|root| format!(" and root {root}")).unwrap_or_default();
                let earlier = self.collectives.count - 1;
                let after = if earlier > 0 { format!(" after {earlier} more") } else { String::new() };
                format!("called {name} with {size} bytes{root}{after}")
            }
            None => "called none".to_owned(),
        };
        [(self.registrations, registered), (self.deregistrations, deregistered), (self.collectives, called)]
    }
}

/// What each of [`Agreement::accounts`] is about, and what can differ when the accounts read the same.
const SUBJECTS: [(&str, &str); 3] = [
    ("global registrations", "their element sizes differ"),
    ("global deregistrations", "earlier slots or their order differ"),
    ("collectives", "earlier calls, element sizes or groups differ"),
];

/// The first subject on which the accounts of two processes differ, in words.
pub(crate) fn difference(
    (pid, ours): (Pid, &[(Tally, String)]),
    (peer, theirs): (Pid, &[(Tally, String)]),
) -> Option<String> {
    let ((ours, theirs), (subject, hidden)) =
        ours.iter().zip(theirs).zip(SUBJECTS).find(|((ours, theirs), _)| ours.0 != theirs.0)?;
    let hint = if ours.1 == theirs.1 { format!(", but {hidden}") } else { String::new() };
    let accounts = format!("process {pid} {}; process {peer} {}{hint}", ours.1, theirs.1);
    Some(format!("the processes disagree on their {subject}: {accounts}"))
}
