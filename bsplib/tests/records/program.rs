//! Makes valid calls of the core, BSMP and BSPlib, whose peers answer with damaged letters.
//!
//! A sync may fail, and the job may be ended. But nothing may panic, no byte outside the areas may be read or
//! written, and no message may hold memory that nobody wrote.
#![allow(unsafe_code)]

use std::panic::{AssertUnwindSafe, catch_unwind};

use lpf_bsplib::{Bsmp, Bsplib, Options, Reading, Received};
use lpf_core::{Area, Channel, Context, Interface, Pid, Result, Scope, SlotId, Source, Span};

use super::mirror::{Aborted, Mirror};
use super::poison::{POISON, assert_clean};
use super::tape::Tape;

/// Guard zones of the same size lie around each area.
const AREA: usize = 1024;
const AREAS: usize = 3;
const LENGTHS: [usize; 10] = [8, 0, 1, 4, 16, 37, 127, 128, 300, 512];

/// The section's result, or `None` if the job was ended.
pub fn run(input: &[u8]) -> Option<Result> {
    let is_guard = |at: usize| (at / AREA).is_multiple_of(2);
    let fill = |at| if is_guard(at) { POISON } else { at as u8 & 0x7f };
    let mut memory = Vec::from_iter((0..(2 * AREAS + 1) * AREA).map(fill));
    let start = Span::of_mut(&mut memory).addr;
    let areas = std::array::from_fn(|index| Span { addr: start + (2 * index + 1) * AREA, len: AREA });

    let tape = Tape::new(input);
    let mut cx = Context::new(Box::new(Mirror::new(tape.clone())), Interface::Rust);
    cx.check_conflicts(tape.below(8) == 7);
    let mut program = Program { tape, cx, areas };
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        match program.tape.below(2) {
            0 => program.on_core(),
            _ => program.on_bsplib(),
        }
        program.cx.leave()
    }));

    for (index, zone) in memory.chunks(AREA).enumerate() {
        if is_guard(index * AREA) {
            assert!(zone == [POISON; AREA], "guard zone {index} has been written");
        } else {
            assert_clean(zone);
        }
    }
    outcome.map_err(|payload| assert!(payload.is::<Aborted>(), "a call has panicked")).ok()
}

struct Program {
    tape: Tape,
    cx: Context,
    /// They outlive the context's last sync.
    areas: [Span; AREAS],
}

impl Program {
    /// A process, a length, and two offsets at which that fits.
    fn request(&self) -> (Pid, usize, [usize; 2]) {
        let (peer, len) = (self.tape.below(self.cx.nprocs() as usize) as Pid, self.tape.pick(&LENGTHS));
        (peer, len, [(); 2].map(|()| self.tape.below(256) * (AREA - len) / 255))
    }

    fn on_core(&mut self) {
        let scopes = [Scope::Global, Scope::Global, Scope::Local];
        // SAFETY: the areas outlive the context's syncs, and nothing else touches them meanwhile.
        let register = |index| unsafe { self.cx.register(scopes[index], self.areas[index]) }.unwrap();
        let slots: [SlotId; AREAS] = std::array::from_fn(register);
        let mut bsmp = Bsmp::new(&mut self.cx, 4 * AREA, self.tape.below(9), 16).unwrap();
        while !self.tape.has_ended() {
            let (peer, len, [here, there]) = self.request();
            let (own, remote) = (Area::new(self.tape.pick(&slots), here, len), self.tape.pick(&slots[..2]));
            let (cx, later) = (&mut self.cx, Source::Later(own));
            match self.tape.below(9) {
                0 => cx.put(later, peer, remote, there),
                1 => (0..9).try_for_each(|index| cx.put(later, peer, remote, there / (1 + index))),
                2 => cx.get(peer, remote, there, own),
                3 => cx.post(later, peer).and(cx.expect(peer, Area::new(remote, there, len))),
                4 => cx.send(peer, Channel::USER, 1, [later]),
                5 => cx.send(peer, Channel::USER, 2, [later, Source::Now(b"more"), later]),
                // It refuses while it is being read, and when it is full.
                6 => bsmp.send(cx, peer, (remote, 0), own).or(Ok(())),
                _ => {
                    let has_succeeded = cx.sync().is_ok();
                    bsmp.after_sync(cx, has_succeeded);
                    while bsmp.take().map(inspect).is_some() {}
                    cx.take_inbox(Channel::USER).iter().for_each(|message| assert_clean(message.bytes));
                    Ok(())
                }
            }
            .expect("the request is valid");
        }
        bsmp.destroy(&mut self.cx);
    }

    fn on_bsplib(&mut self) {
        let options = Options { is_safe: self.tape.below(2) == 0, max_unbuffered: 4 };
        let Ok(mut bsp) = Bsplib::create(&mut self.cx, options) else { return };
        while !self.tape.has_ended() {
            let (peer, len, [here, there]) = self.request();
            let (area, reading) =
                (self.tape.pick(&self.areas), self.tape.pick(&[Reading::Buffered, Reading::Unbuffered]));
            let (own, remote) = (self.areas[0].get(here, len).unwrap(), (peer, area.addr, there));
            let cx = &mut self.cx;
            // SAFETY: all memory lies in the areas. Calls on one that is not registered are refused.
            let _ = unsafe {
                match self.tape.below(12) {
                    0 => bsp.push_reg(area),
                    1 => bsp.pop_reg(area.addr),
                    2 => bsp.push_reg(Span::default()),
                    3 => bsp.pop_reg(0),
                    4 => {
                        bsp.set_tag_size(len);
                        Ok(())
                    }
                    5 => bsp.put(cx, reading, own, remote),
                    6 => bsp.get(cx, remote, own),
                    7 | 8 => bsp.send(cx, reading, peer, area.ptr(), own),
                    _ => bsp.sync(cx),
                }
            };
            while bsp.take().map(inspect).is_some() {}
            assert_eq!(bsp.queue_size(), (0, 0));
        }
        let _ = bsp.destroy(&mut self.cx);
    }
}

fn inspect(message: Received) {
    assert_clean(message.tag);
    assert_clean(message.payload);
}
