//! Every number that trades one speed against another. None of them changes a result.

use std::time::Duration;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

/// Teams up to this size send every peer a message in every exchange.
pub const DIRECT_TEAM: u32 = 8;

/// With MPI's own header, this stays within Open MPI's eager limit of 4 KiB in shared memory.
pub const EAGER_MESSAGE: usize = 4000;
/// Letters up to this size go as a train of eager messages, which saves the round trip of a rendezvous:
/// 16 KiB took 2.3 µs so, and 3.8 µs whole.
pub const EAGER_TRAIN: usize = 32 * KIB;

/// It shrinks as the team grows, so that one exchange brings a process at most about 64 MiB.
pub fn letter_limit(nprocs: usize) -> usize {
    (64 * MIB / nprocs).clamp(4 * KIB, MIB)
}
/// What a process sends in one exchange.
pub const OUTGOING_LETTERS: usize = 8 * MIB;

/// A transfer of this size is lent.
pub const LOAN: usize = 32 * KIB;
/// So is one of this size, if its letter would otherwise pass the letter limit.
pub const LOAN_IN_FULL_LETTER: usize = 8 * KIB;

/// The most bytes of a loan in one message, and so the size of the scratch buffer.
pub const SEND_PIECE: usize = 4 * MIB;
/// On MPICH a get of 1 MiB took 908 µs whole, and 73 µs in pieces of this size.
pub const GET_PIECE: usize = 256 * KIB;
/// The most sends, receives or gets of loans that are open at once.
pub const OPEN_PIECES: usize = 32;
/// Open MPI takes 64 attachments, and hangs in a later detach once it has refused one.
pub const ATTACHMENTS: usize = 32;

/// A waiter with a core of its own polls this often before it starts to yield.
pub const POLLS: u32 = 2000;
/// A nap is the time waited so far divided by this, which bounds the share that oversleeping adds.
pub const NAP_DIVISOR: u32 = 16;
/// The longest nap within a section.
pub const NAP_IN_SECTION: Duration = Duration::from_millis(1);
/// The longest nap of a process that is in no section.
pub const NAP_WHEN_IDLE: Duration = Duration::from_millis(5);
/// One poll moves only a few of the messages that came during a nap.
pub const POLLS_AFTER_NAP: u32 = 8;
