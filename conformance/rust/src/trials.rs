//! One check for each collective, which holds on a whole context and on a group alike.

use lpf::{Context, ErrorKind, Result};

/// The map x → a·x + b, and how many maps were composed to make it. Composition does not commute, and 12
/// bytes divide no power of two, so a cut inside an element shows.
pub type Map = [u32; 3];

pub const UNTOUCHED: Map = [7, 7, 7];

/// Past the point where algorithms and transports change their ways, and divisible by no process count.
pub const LARGE: usize = 3001;

pub fn compose(first: Map, then: Map) -> Map {
    [first[0].wrapping_mul(then[0]), first[1].wrapping_mul(then[0]).wrapping_add(then[1]), first[2] + then[2]]
}

pub fn map(pid: usize, index: usize) -> Map {
    [(2 * (31 * pid + index) + 3) as u32, (pid * pid + 7 * index + 1) as u32, 1]
}

pub fn maps(pid: usize, indices: std::ops::Range<usize>) -> Vec<Map> {
    indices.map(|index| map(pid, index)).collect()
}

pub fn folded(pids: &[usize], len: usize) -> Vec<Map> {
    (0..len).map(|index| pids.iter().map(|&pid| map(pid, index)).reduce(compose).unwrap()).collect()
}

pub fn lengths(members: usize) -> [usize; 5] {
    [0, 1, members - 1, members + 1, LARGE]
}

/// One call, as a process that takes part sees it.
pub struct Trial<'a> {
    pub pids: &'a [usize],
    pub rank: usize,
    pub root: usize,
    pub len: usize,
}

pub struct Case {
    pub check: fn(&mut Context, &Trial) -> Result,
    /// The same call by a process that does not take part, which checks that it gets nothing.
    pub outsider: fn(&mut Context) -> Result<bool>,
    pub has_root: bool,
    pub has_len: bool,
    /// On a group.
    pub supersteps: u64,
}

impl Trial<'_> {
    fn me(&self) -> usize {
        self.pids[self.rank]
    }

    fn is_root(&self) -> bool {
        self.me() == self.root
    }

    fn mine(&self, blocks: usize) -> Vec<Map> {
        maps(self.me(), 0..blocks * self.len)
    }

    fn own_block_of(&self, pid: usize) -> Vec<Map> {
        maps(pid, self.rank * self.len..(self.rank + 1) * self.len)
    }

    fn each(&self, part: impl Fn(usize) -> Vec<Map>) -> Vec<Vec<Map>> {
        self.pids.iter().map(|&pid| part(pid)).collect()
    }

    fn room(&self, blocks: usize) -> Vec<Map> {
        vec![UNTOUCHED; blocks * self.len]
    }

    /// A length that depends on both ends, and is 0 for some.
    fn part(&self, from: usize, to: usize) -> Vec<Map> {
        maps(from, to..to + (from + 2 * to + 1) % 3 * self.len)
    }
}

/// Checks that `body` fails a nested section for the given reason even if it ignores the error, and that no
/// process gets past one more sync.
#[track_caller]
pub fn refused<R>(cx: &mut Context, kind: ErrorKind, text: &str, body: impl FnOnce(&mut Context) -> R) {
    let mut stopped = false;
    let outcome = cx.nested(|cx| {
        body(cx);
        stopped = cx.sync().is_err();
        Ok(())
    });
    let error = outcome.expect_err("the section must fail");
    assert!(error.kind() == kind && error.to_string().contains(text), "{:?}: {error}", error.kind());
    assert!(stopped, "a sync succeeded after: {error}");
}

fn keeps(call: impl FnOnce(&mut [Map; 2]) -> Result) -> Result<bool> {
    let mut data = [UNTOUCHED; 2];
    call(&mut data).map(|()| data == [UNTOUCHED; 2])
}

macro_rules! cases {
    ($($name:ident, $root:literal, $len:literal, $supersteps:literal, $outsider:expr, $check:expr;)*) => {
        $(pub const $name: Case =
            Case { check: $check, outsider: $outsider, has_root: $root, has_len: $len, supersteps: $supersteps };)*
        pub const ALL: &[Case] = &[$($name),*];
    };
}

// The name, whether it has a root and a length, its supersteps on a group, the outsider, and the check.
cases! {
    BROADCAST, true, false, 1, |cx| Ok(cx.broadcast(0, UNTOUCHED)? == UNTOUCHED), |cx, t| {
        assert_eq!(cx.broadcast(t.root, map(t.me(), 0))?, map(t.root, 0));
        Ok(())
    };
    SCATTER, true, false, 1, |cx| Ok(cx.scatter(0, &[UNTOUCHED])? == [0; 3]), |cx, t| {
        let values = maps(t.me(), 0..if t.is_root() { t.pids.len() } else { 0 });
        assert_eq!(cx.scatter(t.root, &values)?, map(t.root, t.rank));
        Ok(())
    };
    GATHER, true, false, 1, |cx| Ok(cx.gather(0, UNTOUCHED)?.is_empty()), |cx, t| {
        let expected = t.each(|pid| maps(pid, 0..t.is_root().into())).concat();
        assert_eq!(cx.gather(t.root, map(t.me(), 0))?, expected);
        Ok(())
    };
    ALLGATHER, false, false, 1, |cx| Ok(cx.allgather(UNTOUCHED)?.is_empty()), |cx, t| {
        assert_eq!(cx.allgather(map(t.me(), 0))?, t.each(|pid| maps(pid, 0..1)).concat());
        Ok(())
    };
    ALLTOALL, false, false, 1, |cx| Ok(cx.alltoall(&[UNTOUCHED])?.is_empty()), |cx, t| {
        assert_eq!(cx.alltoall(&maps(t.me(), 0..t.pids.len()))?, t.each(|pid| vec![map(pid, t.rank)]).concat());
        Ok(())
    };
    REDUCE, true, false, 1, |cx| Ok(cx.reduce(0, UNTOUCHED, compose)?.is_none()), |cx, t| {
        assert_eq!(cx.reduce(t.root, map(t.me(), 0), compose)?, t.is_root().then(|| folded(t.pids, 1)[0]));
        Ok(())
    };
    ALLREDUCE, false, false, 1, |cx| Ok(cx.allreduce(UNTOUCHED, compose)? == UNTOUCHED), |cx, t| {
        assert_eq!(cx.allreduce(map(t.me(), 0), compose)?, folded(t.pids, 1)[0]);
        Ok(())
    };
    SCAN, false, false, 1, |cx| Ok(cx.scan(UNTOUCHED, compose)? == UNTOUCHED), |cx, t| {
        assert_eq!(cx.scan(map(t.me(), 0), compose)?, folded(&t.pids[..=t.rank], 1)[0]);
        Ok(())
    };

    BROADCAST_SLICE, true, true, 1, |cx| keeps(|data| cx.broadcast_slice(0, data)), |cx, t| {
        let mut data = t.mine(1);
        cx.broadcast_slice(t.root, &mut data)?;
        assert!(data == maps(t.root, 0..t.len));
        Ok(())
    };
    SCATTER_SLICE, true, true, 1, |cx| keeps(|data| cx.scatter_slice(0, &[], data)), |cx, t| {
        let mut into = t.room(1);
        cx.scatter_slice(t.root, &t.mine(if t.is_root() { t.pids.len() } else { 0 }), &mut into)?;
        assert!(into == t.own_block_of(t.root));
        Ok(())
    };
    GATHER_SLICE, true, true, 1, |cx| keeps(|data| cx.gather_slice(0, &[], data)), |cx, t| {
        let mut into = t.room(if t.is_root() { t.pids.len() } else { 1 });
        cx.gather_slice(t.root, &t.mine(1), &mut into)?;
        assert!(into == if t.is_root() { t.each(|pid| maps(pid, 0..t.len)).concat() } else { t.room(1) });
        Ok(())
    };
    ALLGATHER_SLICE, false, true, 1, |cx| keeps(|data| cx.allgather_slice(&[], data)), |cx, t| {
        let mut into = t.room(t.pids.len());
        cx.allgather_slice(&t.mine(1), &mut into)?;
        assert!(into == t.each(|pid| maps(pid, 0..t.len)).concat());
        Ok(())
    };
    ALLTOALL_SLICE, false, true, 1, |cx| keeps(|data| cx.alltoall_slice(&[], data)), |cx, t| {
        let mut into = t.room(t.pids.len());
        cx.alltoall_slice(&t.mine(t.pids.len()), &mut into)?;
        assert!(into == t.each(|pid| t.own_block_of(pid)).concat());
        Ok(())
    };
    REDUCE_SLICE, true, true, 2, |cx| keeps(|data| cx.reduce_slice(0, data, compose)), |cx, t| {
        let mut data = t.mine(1);
        cx.reduce_slice(t.root, &mut data, compose)?;
        assert!(data == if t.is_root() { folded(t.pids, t.len) } else { t.mine(1) });
        Ok(())
    };
    ALLREDUCE_SLICE, false, true, 2, |cx| keeps(|data| cx.allreduce_slice(data, compose)), |cx, t| {
        let mut data = t.mine(1);
        cx.allreduce_slice(&mut data, compose)?;
        assert!(data == folded(t.pids, t.len));
        Ok(())
    };
    SCAN_SLICE, false, true, 2, |cx| keeps(|data| cx.scan_slice(data, compose)), |cx, t| {
        let mut data = t.mine(1);
        cx.scan_slice(&mut data, compose)?;
        assert!(data == folded(&t.pids[..=t.rank], t.len));
        Ok(())
    };

    BROADCAST_VAR, true, true, 1, |cx| Ok(cx.broadcast_var(0, &[UNTOUCHED])?.is_empty()), |cx, t| {
        assert!(cx.broadcast_var(t.root, &t.mine(1 + t.me()))? == maps(t.root, 0..(1 + t.root) * t.len));
        Ok(())
    };
    SCATTER_VAR, true, true, 1, |cx| Ok(cx.scatter_var(0, [&[UNTOUCHED]])?.is_empty()), |cx, t| {
        let parts = if t.is_root() { t.each(|pid| t.part(t.root, pid)) } else { Vec::new() };
        assert!(cx.scatter_var(t.root, &parts)? == t.part(t.root, t.me()));
        Ok(())
    };
    GATHER_VAR, true, true, 1, |cx| Ok(cx.gather_var(0, &[UNTOUCHED])?.is_empty()), |cx, t| {
        let expected = if t.is_root() { t.each(|pid| t.part(pid, 0)) } else { Vec::new() };
        assert!(cx.gather_var(t.root, &t.part(t.me(), 0))?.iter().eq(&expected));
        Ok(())
    };
    ALLGATHER_VAR, false, true, 1, |cx| Ok(cx.allgather_var(&[UNTOUCHED])?.is_empty()), |cx, t| {
        assert!(cx.allgather_var(&t.part(t.me(), 0))?.iter().eq(&t.each(|pid| t.part(pid, 0))));
        Ok(())
    };
    ALLTOALL_VAR, false, true, 1, |cx| Ok(cx.alltoall_var([&[UNTOUCHED]])?.is_empty()), |cx, t| {
        let received = cx.alltoall_var(&t.each(|pid| t.part(t.me(), pid)))?;
        assert!(received.iter().eq(&t.each(|pid| t.part(pid, t.me()))));
        Ok(())
    };
}
