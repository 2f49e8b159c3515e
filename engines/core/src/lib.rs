//! The superstep protocol, written once for every engine.
//!
//! A [`Context`] records requests and carries them out in [`Context::sync`]. It checks every slot and
//! range, fixes the order of overlapping writes, and spreads failures. An engine only moves bytes: it
//! implements [`Transport`].
//!
//! No peer ever writes a process's memory, and peers read it only while its owner is inside a sync.
//! Between syncs the ledger knows what queued requests cover, and memory is given back only through it.
//!
//! This crate is internal to `lpf`, and its interface may change in any release.

mod agreement;
mod anchor;
mod arena;
mod block;
mod conflict;
mod context;
mod courier;
mod delivery;
mod error;
mod flags;
mod inbox;
mod inboxes;
mod inquest;
mod inspect;
mod landing;
mod lanes;
mod ledger;
mod lent;
mod observe;
mod outbox;
mod queue;
mod requests;
mod scatter;
mod section;
mod series;
mod slot_table;
mod slots;
mod span;
mod staging;
mod superstep;
mod sync;
mod tape;
mod transport;
mod tree;
mod wire;
mod world;

pub use anchor::Anchor;
pub use block::Block;
pub use conflict::{Access, Conflict};
pub use context::{Context, Interface, print_line};
pub use courier::Courier;
pub use error::{Error, ErrorKind, Result};
pub use flags::Flags;
pub use inbox::{Channel, Inbox, Message};
pub use inboxes::TakenInbox;
pub use inspect::{Capacities, Hold, Inspector, SlotChanges};
pub use observe::{Meeting, Observer, Occasion, Traffic};
pub use requests::{Area, Source};
pub use slots::{Scope, SlotId};
pub use span::Span;
pub use sync::Tokens;
pub use transport::{Letter, Limits, Loan, Pull, Transport, TransportError, exit_now};
pub use tree::Level;
pub use world::World;

/// A process's number within its section, from 0.
pub type Pid = u32;
