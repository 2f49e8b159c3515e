//! What an engine of separate OS processes provides for starting sections.

use crate::{Pid, Transport, TransportError};

/// The OS processes of a job, from which teams are formed.
///
/// A process is summoned only while it is in no team, and by one leader at a time. A leader may be in
/// teams already, which nest like calls. Disjoint teams form and work at the same time. A team ends when
/// each member has dropped its transport, after the same number of exchanges; a leader may summon again as
/// soon as it has dropped its own, while others are still in their last exchange.
pub trait World: Send + Sync {
    /// This process's number in the job.
    fn rank(&self) -> Pid;

    /// The number of processes in the job.
    fn size(&self) -> Pid;

    /// Forms a team of these ranks, which ascend and start with the caller's. Pids follow their order.
    fn summon(&self, members: &[Pid]) -> Result<Box<dyn Transport>, TransportError>;

    /// Waits for a leader's [`World::summon`], for any length of time and with almost no use of the CPU.
    fn await_summons(&self) -> Result<Box<dyn Transport>, TransportError>;

    /// The job ends in order: every process calls this, outside any team, just before it exits.
    fn finish(&self);

    /// Whether the program itself has shut down what the processes talk through. Only [`World::finish`] is
    /// left to call then.
    fn has_ended(&self) -> bool {
        false
    }

    /// This process is exiting while others may still need it. The job must end, and not with status 0.
    fn abandon(&self, status: i32);
}
