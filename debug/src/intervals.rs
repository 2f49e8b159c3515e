//! An interval tree that itself neither allocates nor frees, so it can be used under a lock that `free`
//! takes. It is a treap: each operation takes O(log n) expected time.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use lpf_core::Span;

/// Orders the nodes. `serial` is unique, and tells apart spans that start at one address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub span: Span,
    pub serial: u64,
}

pub struct Node<T> {
    key: Key,
    value: T,
    priority: u64,
    /// The highest end in this subtree.
    reach: usize,
    below: Intervals<T>,
    above: Intervals<T>,
}

impl<T> Node<T> {
    /// `key.span` is not empty.
    pub fn new(key: Key, value: T) -> Box<Self> {
        let priority = BuildHasherDefault::<DefaultHasher>::new().hash_one(key.serial);
        let (below, above) = (Intervals::EMPTY, Intervals::EMPTY);
        Box::new(Self { key, value, priority, reach: key.span.end(), below, above })
    }

    fn update(&mut self) {
        self.reach = self.key.span.end().max(self.below.reach()).max(self.above.reach());
    }

    fn into_tree(mut self: Box<Self>) -> Intervals<T> {
        self.update();
        Intervals(Some(self))
    }
}

pub struct Intervals<T>(Option<Box<Node<T>>>);

impl<T> Intervals<T> {
    pub const EMPTY: Self = Self(None);

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn insert(&mut self, node: Box<Node<T>>) {
        let (below, above) = self.take().split(node.key);
        *self = below.join(node.into_tree()).join(above);
    }

    pub fn remove(&mut self, key: Key) -> Option<Box<Node<T>>> {
        let node = self.0.as_mut()?;
        if node.key == key {
            let rest = node.below.take().join(node.above.take());
            return std::mem::replace(self, rest).0;
        }
        let removed = if key < node.key { node.below.remove(key) } else { node.above.remove(key) };
        node.update();
        removed
    }

    /// The first answer of `ask`, which gets the entries that share a byte with `span`.
    pub fn find_overlapping<A>(&self, span: Span, ask: &impl Fn(&T) -> Option<A>) -> Option<A> {
        let node = self.0.as_ref().filter(|node| node.reach > span.addr)?;
        let below = node.below.find_overlapping(span, ask);
        if below.is_some() || node.key.span.addr >= span.end() {
            return below;
        }
        let own = node.key.span.overlaps(span).then(|| ask(&node.value)).flatten();
        own.or_else(|| node.above.find_overlapping(span, ask))
    }

    fn reach(&self) -> usize {
        self.0.as_ref().map_or(0, |node| node.reach)
    }

    fn take(&mut self) -> Self {
        Self(self.0.take())
    }

    /// The entries below `key`, and the others.
    fn split(self, key: Key) -> (Self, Self) {
        let Some(mut node) = self.0 else { return (Self::EMPTY, Self::EMPTY) };
        let other;
        if node.key < key {
            (node.above, other) = node.above.take().split(key);
            (node.into_tree(), other)
        } else {
            (other, node.below) = node.below.take().split(key);
            (other, node.into_tree())
        }
    }

    /// All keys of `above` are greater.
    fn join(self, above: Self) -> Self {
        match (self.0, above.0) {
            (Some(mut low), Some(high)) if low.priority > high.priority => {
                low.above = low.above.take().join(Self(Some(high)));
                low.into_tree()
            }
            (low @ Some(_), Some(mut high)) => {
                high.below = Self(low).join(high.below.take());
                high.into_tree()
            }
            (low, high) => Self(low.or(high)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn depth<T>(tree: &Intervals<T>) -> usize {
        tree.0.as_ref().map_or(0, |node| 1 + depth(&node.below).max(depth(&node.above)))
    }

    #[test]
    fn it_finds_what_a_list_would() {
        let mut random = fastrand::Rng::with_seed(7);
        let (mut tree, mut list) = (Intervals::EMPTY, Vec::new());
        let mut hits = 0;
        for serial in 0..20_000 {
            let longest = if random.u8(..30) == 0 { 200 } else { 8 };
            let span = Span { addr: random.usize(..1000), len: random.usize(1..longest) };
            let found = tree.find_overlapping(span, &|&serial| Some(serial).filter(|serial| serial % 3 > 0));
            let wanted =
                list.iter().filter(|key: &&Key| key.span.overlaps(span) && !key.serial.is_multiple_of(3));
            assert_eq!(found, wanted.min().map(|key| key.serial));
            hits += usize::from(found.is_some());
            if random.usize(..120) < list.len() {
                let key = list.swap_remove(random.usize(..list.len()));
                assert_eq!(tree.remove(key).map(|node| node.value), Some(key.serial));
            } else {
                list.push(Key { span, serial });
                tree.insert(Node::new(Key { span, serial }, serial));
            }
        }
        assert!((2_000..18_000).contains(&hits), "{hits} hits test only one side");
    }

    #[test]
    fn ascending_addresses_leave_it_shallow() {
        let mut tree = Intervals::EMPTY;
        for serial in 0..1 << 14 {
            tree.insert(Node::new(Key { span: Span { addr: serial as usize, len: 1 }, serial }, ()));
        }
        assert!(depth(&tree) < 4 * 14);
    }
}
