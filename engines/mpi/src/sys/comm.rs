//! Communicators and requests. No call here waits for a peer.

use std::ffi::c_int;
use std::mem::MaybeUninit;

use lpf_core::Span;
use mpi_sys as ffi;

use crate::Result;

/// A communicator that has not been freed.
#[derive(Clone, Copy)]
pub struct Comm(pub(super) ffi::MPI_Comm);

// SAFETY: a handle is only a name; callers make one MPI call at a time.
unsafe impl Send for Comm {}
// SAFETY: as above.
unsafe impl Sync for Comm {}

/// An operation that may still use its buffer.
#[must_use]
pub struct Request(pub(super) ffi::MPI_Request);

/// A message that has been matched, and must be received.
pub struct Arrival {
    message: ffi::MPI_Message,
    pub source: c_int,
    pub len: usize,
}

impl Comm {
    pub fn world() -> Self {
        // SAFETY: a constant.
        Self(unsafe { ffi::RSMPI_COMM_WORLD })
    }

    /// # Safety
    /// `raw` is `MPI_COMM_NULL`, or a communicator that outlives the result.
    pub unsafe fn from_raw(raw: ffi::MPI_Comm) -> Result<Self> {
        let mut is_inter = 0;
        // SAFETY: the caller's promise.
        unsafe {
            if raw == ffi::RSMPI_COMM_NULL {
                return Err("the communicator is MPI_COMM_NULL".into());
            }
            call!(MPI_Comm_test_inter(raw, &mut is_inter))?;
        }
        if is_inter != 0 {
            return Err("an intercommunicator has two groups; merge it with MPI_Intercomm_merge".into());
        }
        Ok(Self(raw))
    }

    pub fn rank(self) -> Result<u32> {
        let mut rank = 0;
        // SAFETY: the communicator is live.
        unsafe { call!(MPI_Comm_rank(self.0, &mut rank)) }.map(|()| rank as u32)
    }

    pub fn size(self) -> Result<u32> {
        let mut size = 0;
        // SAFETY: the communicator is live.
        unsafe { call!(MPI_Comm_size(self.0, &mut size)) }.map(|()| size as u32)
    }

    /// Whether it has the processes of `MPI_COMM_WORLD`, in any order.
    pub fn spans_world(self) -> Result<bool> {
        let mut likeness = 0;
        // SAFETY: both communicators are live.
        unsafe {
            call!(MPI_Comm_compare(self.0, ffi::RSMPI_COMM_WORLD, &mut likeness))?;
            Ok(likeness != ffi::RSMPI_UNEQUAL)
        }
    }

    /// A duplicate on which errors are returned. Collective; `complete` waits for the request.
    pub fn duplicate(self, complete: impl FnOnce(Request) -> Result) -> Result<Self> {
        let mut copy = self;
        // SAFETY: `copy` outlives the request, and is used only after it.
        unsafe {
            complete(Request::of(|request| call!(MPI_Comm_idup(self.0, &raw mut copy.0, request)))?)?;
            call!(MPI_Comm_set_errhandler(copy.0, ffi::RSMPI_ERRORS_RETURN))?;
        }
        Ok(copy)
    }

    /// Everybody's `mine`, by rank. Collective; `complete` waits for the request.
    pub fn gather_all<T: bytemuck::Pod>(
        self,
        mine: T,
        complete: impl FnOnce(Request) -> Result,
    ) -> Result<Vec<T>> {
        let mut all = vec![T::zeroed(); self.size()? as usize];
        let (from, into, len) = ((&raw const mine).cast(), all.as_mut_ptr().cast(), size_of::<T>() as c_int);
        // SAFETY: both buffers outlive the request, and `all` has room for every rank.
        complete(Request::of(|request| unsafe {
            call!(MPI_Iallgather(from, len, byte(), into, len, byte(), self.0, request))
        })?)?;
        Ok(all)
    }

    pub fn barrier(self) -> Result<Request> {
        // SAFETY: the communicator is live.
        Request::of(|request| unsafe { call!(MPI_Ibarrier(self.0, request)) })
    }

    /// # Safety
    /// No copy of the handle is used again.
    pub unsafe fn free(mut self) -> Result {
        // SAFETY: the caller's promise.
        unsafe { call!(MPI_Comm_free(&mut self.0)) }
    }

    /// # Safety
    /// The bytes stay readable and unchanged until the request is complete.
    #[inline(always)]
    pub unsafe fn send(self, bytes: Span, to: c_int, tag: c_int) -> Result<Request> {
        // SAFETY: the caller's promise.
        Request::of(|request| unsafe {
            call!(MPI_Isend(bytes.ptr().cast(), count(bytes), byte(), to, tag, self.0, request))
        })
    }

    /// A send that is complete only once its receiver has matched it.
    ///
    /// # Safety
    /// As for [`Comm::send`].
    pub unsafe fn send_acknowledged(self, bytes: Span, to: c_int, tag: c_int) -> Result<Request> {
        // SAFETY: the caller's promise.
        Request::of(|request| unsafe {
            call!(MPI_Issend(bytes.ptr().cast(), count(bytes), byte(), to, tag, self.0, request))
        })
    }

    /// # Safety
    /// `into` stays writable, and is not touched, until the request is complete.
    #[inline(always)]
    pub unsafe fn receive(self, into: Span, from: c_int, tag: c_int) -> Result<Request> {
        // SAFETY: the caller's promise.
        Request::of(|request| unsafe {
            call!(MPI_Irecv(into.ptr().cast(), count(into), byte(), from, tag, self.0, request))
        })
    }

    /// Matches a message with this tag from any rank, if one has come.
    pub fn probe(self, tag: c_int) -> Result<Option<Arrival>> {
        let (mut found, mut status) = (0, MaybeUninit::uninit());
        // SAFETY: MPI fills in the message and the status if it finds one.
        unsafe {
            let (mut message, any) = (ffi::RSMPI_MESSAGE_NULL, ffi::RSMPI_ANY_SOURCE);
            call!(MPI_Improbe(any, tag, self.0, &mut found, &mut message, status.as_mut_ptr()))?;
            if found == 0 {
                return Ok(None);
            }
            Ok(Some(Arrival {
                message,
                source: (*status.as_ptr()).MPI_SOURCE,
                len: len_of(status.as_ptr())?,
            }))
        }
    }
}

impl Arrival {
    /// # Safety
    /// As for [`Comm::receive`].
    pub unsafe fn receive(mut self, into: Span) -> Result<Request> {
        // SAFETY: the caller's promise; the message is received once.
        Request::of(|request| unsafe {
            call!(MPI_Imrecv(into.ptr().cast(), count(into), byte(), &mut self.message, request))
        })
    }
}

impl Request {
    #[inline(always)]
    pub(super) fn of(start: impl FnOnce(*mut ffi::MPI_Request) -> Result) -> Result<Self> {
        // SAFETY: a constant.
        let mut request = unsafe { ffi::RSMPI_REQUEST_NULL };
        start(&mut request).map(|()| Self(request))
    }

    /// Makes progress. Once it has said yes, it keeps doing so.
    #[inline(always)]
    pub fn is_complete(&mut self) -> Result<bool> {
        let mut done = 0;
        // SAFETY: the request is open or null.
        unsafe { call!(MPI_Test(&mut self.0, &mut done, ffi::RSMPI_STATUS_IGNORE)) }.map(|()| done != 0)
    }

    /// Makes progress on a receive, and gives the message's length when it has come.
    #[inline(always)]
    pub fn received(&mut self) -> Result<Option<usize>> {
        let (mut done, mut status) = (0, MaybeUninit::uninit());
        // SAFETY: the request is open or null, and MPI fills in the status when it is complete.
        unsafe {
            call!(MPI_Test(&mut self.0, &mut done, status.as_mut_ptr()))?;
            if done == 0 { Ok(None) } else { len_of(status.as_ptr()).map(Some) }
        }
    }
}

/// # Safety
/// MPI has filled in `status` for a message of bytes.
#[inline(always)]
unsafe fn len_of(status: *const ffi::MPI_Status) -> Result<usize> {
    let mut len = 0;
    // SAFETY: the caller's promise.
    unsafe { call!(MPI_Get_count(status, byte(), &mut len)) }.map(|()| len as usize)
}

#[inline(always)]
pub(super) fn byte() -> ffi::MPI_Datatype {
    // SAFETY: a constant.
    unsafe { ffi::RSMPI_UINT8_T }
}

#[inline(always)]
pub(super) fn count(bytes: Span) -> c_int {
    bytes.len.try_into().expect("letters and pieces are far shorter than 2 GiB")
}
