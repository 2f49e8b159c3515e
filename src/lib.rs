//! Bulk-synchronous one-sided communication.
//!
//! [`run`] calls one closure on every process. The processes queue puts, gets and messages, and
//! [`Context::sync`] carries them all out and ends the *superstep*. The same program runs on threads, on
//! processes of one host and on a cluster: `lpfrun -engine` chooses.
//!
//! ```
//! lpf::run(|cx| {
//!     let (s, p) = (cx.pid(), cx.nprocs());
//!     let left = cx.buffer(vec![0u64; 1]); // collective, so that peers can name it
//!     cx.put(&[s as u64], (s + 1) % p, left.at(0))?;
//!     cx.sync()?;
//!     assert_eq!(left.view(cx), [((s + p - 1) % p) as u64]);
//!     Ok(())
//! })?;
//! # Ok::<(), lpf::Error>(())
//! ```
//!
//! # Who may touch a buffer, and when it is freed
//!
//! - Between syncs a [`Buffer`] is its owner's alone, who reads and writes it through views. Requests
//!   only record what is to be done.
//! - Inside a sync the library reads and writes it. A view borrows the context and a sync needs it
//!   mutably, so no view is alive then.
//! - The context co-owns every buffer. Dropping the handle frees the memory once no request can name it:
//!   when the next sync ends, at the latest. Forgetting the handle keeps the memory until the section ends.
//!
//! # The outcome of a superstep
//!
//! Every source is read as it was when its owner entered the sync. A process's own gets land first, in the
//! order issued. Puts land next, by ascending source pid and in the order issued, so the last write wins.
//! That holds on every engine, at every size.
//!
//! # Failure
//!
//! A bad pid, buffer or range, a panic, or an `Err` from the closure fails the section. Every process gets
//! an [`Error`] from that sync or its next, and [`run`] returns the first cause. Another section can follow.
//!
//! # Costs
//!
//! A superstep takes w + h·g + l: its longest computation w, the most bytes h that any process sends or
//! receives, the machine's time per byte g, and its time per sync l. Each call's *Cost* says what it adds.

mod buffer;
mod collectives;
mod context;
mod fetch;
#[cfg(feature = "mpi")]
mod hybrid;
#[cfg(feature = "ibverbs")]
mod ibverbs;
pub mod machine;
mod messages;
#[cfg(feature = "mpi")]
pub mod mpi;
mod region;
mod run;
#[doc(hidden)]
pub mod runtime;
mod transfers;

pub use buffer::Buffer;
pub use bytemuck::{self, Pod};
pub use collectives::{Among, Group, Input, Output, Parts};
pub use context::Context;
pub use fetch::Fetch;
pub use lpf_core::{Error, ErrorKind, Result};
pub use messages::Inbox;
pub use region::{Indices, Region};
pub use run::{run, run_threads};
