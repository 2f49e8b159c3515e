//! The regions over users' memory. Each belongs to the slot that it was made for, or else to one sync.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::sync::Arc;

use lpf_core::{Anchor, Span};

use crate::sys::{Access, Device, Region};

/// Ranges this close share a region. No whole page fits between them, so the gap is mapped.
const NEAR: usize = 4095;
/// A region takes in those that it overlaps, if that makes it at most this many times as long. Transfers
/// that alternate then settle on one region, and a sliding window does not register its whole trail.
const MOST_GROWTH: usize = 4;

/// Regions that do not overlap, by address.
type Disjoint = BTreeMap<usize, Arc<Region>>;

/// What is attached to a slot.
#[derive(Default)]
struct SlotRegions {
    sources: Disjoint,
    destinations: Disjoint,
}

/// The regions that one sync uses in one way. They last until [`Held::release`], even if replaced meanwhile.
pub struct Held {
    access: Access,
    regions: Vec<Arc<Region>>,
}

impl Held {
    pub fn new(access: Access) -> Self {
        Self { access, regions: Vec::new() }
    }

    /// Sorts `items` into regions, and calls `serve` with each item whose region the kernel granted.
    ///
    /// # Safety
    /// The anchors are of the current sync, which allows this access to their spans until the release.
    pub unsafe fn cover<T>(
        &mut self,
        device: &Arc<Device>,
        items: &mut [T],
        place: impl Fn(&T) -> (Anchor, Span),
        mut serve: impl FnMut(&mut T, &Region),
    ) {
        let mut items: Vec<&mut T> = items.iter_mut().collect();
        items.sort_unstable_by_key(|item| place(item));
        let mut rest = &mut items[..];
        while let Some((anchor, span, count)) = first_cluster(rest.iter().map(|item| place(item))) {
            let cluster;
            (cluster, rest) = rest.split_at_mut(count);
            // SAFETY: the caller's promise.
            if let Some(region) = unsafe { self.region_for(device, anchor, span) } {
                cluster.iter_mut().for_each(|item| serve(item, &region));
                self.regions.push(region);
            }
        }
    }

    /// # Safety
    /// As for [`Held::cover`].
    unsafe fn region_for(&self, device: &Arc<Device>, anchor: Anchor, span: Span) -> Option<Arc<Region>> {
        // SAFETY: work names only the spans that a sync allows, and no peer can write to these regions.
        let register = |span| unsafe { Region::new(device, span, self.access) }.ok().map(Arc::new);
        // SAFETY: the caller's promise, and the reference ends with this call.
        let Some(slot) = (unsafe { anchor.attachment::<SlotRegions>() }) else { return register(span) };
        let known = if self.access == Access::Source { &mut slot.sources } else { &mut slot.destinations };

        let mut whole = span;
        while let Some((&addr, old)) =
            known.range(..span.end()).next_back().filter(|(_, old)| old.span.overlaps(span))
        {
            if hull(old.span, span) == old.span {
                return Some(old.clone());
            }
            whole = hull(whole, old.span);
            known.remove(&addr);
        }
        let may_grow = whole != span && whole.len <= MOST_GROWTH * span.len;
        let region = may_grow.then(|| register(whole)).flatten().or_else(|| register(span))?;
        known.insert(region.span.addr, region.clone());
        Some(region)
    }

    /// Call it once no work names the regions any more, here or on a peer.
    pub fn release(&mut self) {
        self.regions.clear();
    }
}

fn hull(a: Span, b: Span) -> Span {
    let addr = a.addr.min(b.addr);
    Span { addr, len: a.end().max(b.end()) - addr }
}

/// The range that the first of these sorted places can share, and how many do.
fn first_cluster(mut places: impl Iterator<Item = (Anchor, Span)>) -> Option<(Anchor, Span, usize)> {
    let (anchor, mut span) = places.next()?;
    let mut count = 1;
    for (its_anchor, next) in places {
        if its_anchor != anchor || next.addr > span.end() + NEAR {
            break;
        }
        (span, count) = (hull(span, next), count + 1);
    }
    Some((anchor, span, count))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cluster_never_spans_a_page_that_nobody_named() {
        let cluster = |spans: &[(usize, usize)]| {
            let places = spans.iter().map(|&(addr, len)| (Anchor::NONE, Span { addr, len }));
            first_cluster(places).map(|(_, span, count)| (span.addr, span.len, count))
        };
        assert_eq!(cluster(&[]), None);
        assert_eq!(cluster(&[(0, 4096), (8192, 1)]), Some((0, 4096, 1)));
        assert_eq!(cluster(&[(0, 4096), (10, 20), (8191, 1), (1 << 20, 1)]), Some((0, 8192, 3)));
    }
}
