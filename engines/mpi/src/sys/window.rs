//! Dynamic windows.

use std::ffi::c_int;

use lpf_core::Span;
use mpi_sys as ffi;

use super::comm::{byte, count};
use super::{Comm, Request};
use crate::Result;

/// A dynamic window that has not been freed.
#[derive(Clone, Copy)]
pub struct Window(ffi::MPI_Win);

// SAFETY: a handle is only a name; callers make one MPI call at a time.
unsafe impl Send for Window {}
// SAFETY: as above.
unsafe impl Sync for Window {}

impl Window {
    /// Collective, and blocks inside MPI. Errors on the window are returned.
    pub fn create(comm: Comm) -> Result<Self> {
        // SAFETY: the communicator is live, and the window is used only if it was made.
        unsafe {
            let mut window = ffi::RSMPI_WIN_NULL;
            call!(MPI_Win_create_dynamic(ffi::RSMPI_INFO_NULL, comm.0, &mut window))?;
            call!(MPI_Win_set_errhandler(window, ffi::RSMPI_ERRORS_RETURN))?;
            Ok(Self(window))
        }
    }

    /// Opens the one epoch, which lasts until [`Window::free`].
    pub fn lock(self) -> Result {
        // SAFETY: the window is live. Nobody ever asks for an exclusive lock, as the assertion says.
        unsafe { call!(MPI_Win_lock_all(ffi::MPI_MODE_NOCHECK as c_int, self.0)) }
    }

    /// Collective, and blocks inside MPI.
    ///
    /// # Safety
    /// No copy of the handle is used again.
    pub unsafe fn free(mut self) -> Result {
        // SAFETY: the caller's promise.
        unsafe {
            call!(MPI_Win_unlock_all(self.0))?;
            call!(MPI_Win_free(&mut self.0))
        }
    }

    /// Returns the displacement at which peers find the first byte.
    ///
    /// # Safety
    /// The bytes stay allocated until they are detached, and overlap no other attachment.
    pub unsafe fn attach(self, bytes: Span) -> Result<u64> {
        let mut displacement = 0;
        // SAFETY: the caller's promise.
        unsafe {
            call!(MPI_Win_attach(self.0, bytes.ptr().cast(), bytes.len as ffi::MPI_Aint))?;
            call!(MPI_Get_address(bytes.ptr().cast(), &mut displacement))?;
        }
        Ok(displacement as u64)
    }

    /// Makes what this process has stored in attached memory visible to gets.
    pub fn publish(self) -> Result {
        // SAFETY: the window is live and locked.
        unsafe { call!(MPI_Win_sync(self.0)) }
    }

    /// # Safety
    /// The bytes are attached, and nobody reads them any more.
    pub unsafe fn detach(self, bytes: Span) -> Result {
        // SAFETY: the caller's promise.
        unsafe { call!(MPI_Win_detach(self.0, bytes.ptr().cast())) }
    }

    /// Unlike a flush, its request can be awaited without spinning inside MPI.
    ///
    /// # Safety
    /// Until the request is complete, the source stays attached, and `into` writable and untouched.
    pub unsafe fn get(self, into: Span, from: c_int, displacement: u64) -> Result<Request> {
        let (len, at) = (count(into), displacement as ffi::MPI_Aint);
        // SAFETY: the caller's promise.
        Request::of(|request| unsafe {
            call!(MPI_Rget(into.ptr().cast(), len, byte(), from, at, len, byte(), self.0, request))
        })
    }
}
