//! What a transport keeps with a slot, such as the regions that it has registered with a device.
#![allow(unsafe_code)]

use std::any::Any;
use std::cell::UnsafeCell;

/// The slot owns it, and drops it before its memory is given back.
pub(crate) type Attachment = UnsafeCell<Option<Box<dyn Any + Send>>>;

/// The slot through which a request named a piece of memory. It is good for one sync.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Anchor(usize);

impl Anchor {
    /// For memory in no slot, which may be freed as soon as the sync ends.
    pub const NONE: Self = Self(0);

    #[inline(always)]
    pub(crate) fn of(attachment: &Attachment) -> Self {
        Self(attachment.get().expose_provenance())
    }

    /// The transport's value for the slot, made on first use and dropped when the slot goes.
    ///
    /// # Safety
    /// The sync that gave out the anchor lasts for `'a`, and meanwhile nothing else uses that slot's anchor.
    pub unsafe fn attachment<'a, T: Any + Send + Default>(self) -> Option<&'a mut T> {
        let cell = std::ptr::with_exposed_provenance_mut::<Option<Box<dyn Any + Send>>>(self.0);
        // SAFETY: no slot comes or goes during a sync, so the cell stays where it is.
        unsafe { cell.as_mut() }?.get_or_insert_with(|| Box::new(T::default())).downcast_mut()
    }
}
