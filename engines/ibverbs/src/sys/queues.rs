//! The completion queue and the receive queue, which all connections of a process share.

use std::mem::{MaybeUninit, zeroed};
use std::os::fd::BorrowedFd;
use std::ptr::null_mut;
use std::sync::Arc;
use std::time::Duration;

use rdma_sys::*;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use super::{Device, Owned, check, text};
use crate::Result;

/// The most completions taken in one poll.
const BATCH: usize = 32;
/// The id of every receive, and of no other work.
const RECEIVE: u64 = u64::MAX;

pub struct Queues {
    pub(super) receives: Owned<ibv_srq>,
    pub(super) completions: Owned<ibv_cq>,
    channel: Owned<ibv_comp_channel>,
    pub(super) device: Arc<Device>,
}

pub struct Completion {
    /// The number of the local queue pair.
    pub pair: u32,
    pub event: Event,
}

pub enum Event {
    /// Signalled work with this id is complete, and so is all that was posted to its pair before it.
    Done(u64),
    /// A peer's write with this immediate value has landed.
    Arrived(u32),
    Failed(String),
}

impl Queues {
    /// Queues with this many receives posted, and room for so many signalled requests besides.
    pub fn new(device: &Arc<Device>, receives: u32, signals: u32) -> Result<Arc<Self>> {
        let context = device.context.ptr();
        // SAFETY: the fields of `Self` are dropped children first, as are these variables.
        let queues = unsafe {
            let raw = ibv_create_comp_channel(context);
            let channel = Owned::new("ibv_create_comp_channel", raw, ibv_destroy_comp_channel)?;
            let raw = ibv_create_cq(context, (receives + signals) as i32, null_mut(), channel.ptr(), 0);
            let completions = Owned::new("ibv_create_cq", raw, ibv_destroy_cq)?;
            let attr = ibv_srq_attr { max_wr: receives, max_sge: 1, srq_limit: 0 };
            let raw =
                ibv_create_srq(device.domain.ptr(), &mut ibv_srq_init_attr { srq_context: null_mut(), attr });
            let receives = Owned::new("ibv_create_srq", raw, ibv_destroy_srq)?;
            Self { receives, completions, channel, device: device.clone() }
        };
        (0..receives).try_for_each(|_| queues.post_receive())?;
        Ok(Arc::new(queues))
    }

    /// A write with an immediate value uses up a receive, but none of its memory.
    fn post_receive(&self) -> Result {
        let mut receive = ibv_recv_wr { wr_id: RECEIVE, next: null_mut(), sg_list: null_mut(), num_sge: 0 };
        // SAFETY: the request names no memory, and is copied by the call.
        check("ibv_post_srq_recv", unsafe {
            ibv_post_srq_recv(self.receives.ptr(), &mut receive, &mut null_mut())
        })
    }

    /// Passes some of the completions to `handle`, and replaces the receives that they used. Returns
    /// whether there were any.
    pub fn poll(&self, mut handle: impl FnMut(Completion) -> Result) -> Result<bool> {
        let mut entries = [const { MaybeUninit::<ibv_wc>::zeroed() }; BATCH];
        // SAFETY: there is room for that many.
        let count = unsafe { ibv_poll_cq(self.completions.ptr(), BATCH as i32, entries.as_mut_ptr().cast()) };
        for entry in &entries[..usize::try_from(count).map_err(|_| "ibv_poll_cq failed")?] {
            // SAFETY: an entry is plain numbers, and a status's name is a static string.
            let (entry, event) = unsafe {
                let entry = entry.assume_init_ref();
                let event = if entry.status != ibv_wc_status::IBV_WC_SUCCESS {
                    let status = text(ibv_wc_status_str(entry.status));
                    Event::Failed(format!("{status} (vendor error {:#x})", entry.vendor_err))
                } else if entry.wr_id == RECEIVE {
                    self.post_receive()?;
                    Event::Arrived(u32::from_be(entry.imm_data_invalidated_rkey_union.imm_data))
                } else {
                    Event::Done(entry.wr_id)
                };
                (entry, event)
            };
            handle(Completion { pair: entry.qp_num, event })?;
        }
        Ok(count > 0)
    }

    /// Has the next completion end a [`Queues::sleep`]. Those that are in the queue already do not.
    pub fn arm(&self) -> Result {
        // SAFETY: the queue is alive.
        check("ibv_req_notify_cq", unsafe { ibv_req_notify_cq(self.completions.ptr(), 0) })
    }

    /// Sleeps for at most `limit`. It fails if the device reports that it, or its `port`, has broken down.
    pub fn sleep(&self, port: u8, limit: Duration) -> Result {
        // SAFETY: both descriptors are open for as long as `self` lives.
        let sources = unsafe {
            [(*self.channel.ptr()).fd, (*self.device.context.ptr()).async_fd]
                .map(|fd| BorrowedFd::borrow_raw(fd))
        };
        let mut sources = sources.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
        match poll(&mut sources, Some(&Timespec::try_from(limit)?)) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(format!("poll: {error}").into()),
        }
        let [has_completed, has_event] = sources.map(|source| !source.revents().is_empty());
        if has_completed {
            // SAFETY: an event is waiting, and it is acknowledged so that the queue can be destroyed.
            unsafe {
                check(
                    "ibv_get_cq_event",
                    ibv_get_cq_event(self.channel.ptr(), &mut null_mut(), &mut null_mut()),
                )?;
                ibv_ack_cq_events(self.completions.ptr(), 1);
            }
        }
        if has_event { self.take_event(port) } else { Ok(()) }
    }

    /// These failures need not complete any work, so a poll alone could wait for ever.
    fn take_event(&self, port: u8) -> Result {
        use ibv_event_type::*;
        const FATAL: [ibv_event_type; 4] =
            [IBV_EVENT_CQ_ERR, IBV_EVENT_SRQ_ERR, IBV_EVENT_DEVICE_FATAL, IBV_EVENT_QP_FATAL];
        // SAFETY: an event is waiting. Its type is read as a number, since a newer kernel has more of them.
        unsafe {
            let mut event = MaybeUninit::<ibv_async_event>::new(zeroed());
            let event = event.as_mut_ptr();
            check("ibv_get_async_event", ibv_get_async_event(self.device.context.ptr(), event))?;
            let (kind, its_port) =
                ((&raw const (*event).event_type).cast::<u32>().read(), (*event).element.port_num);
            ibv_ack_async_event(event);
            // The event may be old, and the port back.
            if kind == IBV_EVENT_PORT_ERR as u32
                && its_port == i32::from(port)
                && !self.device.port(port)?.is_active
            {
                return Err("the port has gone down".into());
            }
            let fatal = FATAL.into_iter().find(|&fatal| fatal as u32 == kind);
            fatal.map_or(Ok(()), |fatal| Err(text(ibv_event_type_str(fatal)).into()))
        }
    }
}
