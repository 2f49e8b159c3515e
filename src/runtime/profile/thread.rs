//! What the recorders of one thread share: it is in their sections like in nested calls.

use std::cell::RefCell;
use std::mem::ManuallyDrop;

use super::clock::{Nanos, now};

/// The bytes of a label that are kept.
const LONGEST_LABEL: usize = 200;

/// What has been said of the superstep in progress.
#[derive(Default)]
pub struct Notes {
    pub label: Option<String>,
    pub away: Nanos,
}

thread_local! {
    /// `None` outside recorded sections. It has no destructor, since exit handlers may start sections.
    static NOTES: ManuallyDrop<RefCell<Option<Notes>>> = const { ManuallyDrop::new(RefCell::new(None)) };
}

/// Names the superstep that the calling thread computes, if that is being recorded.
pub fn label<T: AsRef<str>>(text: impl FnOnce() -> T) {
    NOTES.with(|notes| {
        if notes.borrow().is_some() {
            // It is the program's code, so nothing is borrowed meanwhile.
            let text = text();
            let fitting =
                text.as_ref().char_indices().take_while(|(at, c)| at + c.len_utf8() <= LONGEST_LABEL);
            notes.borrow_mut().get_or_insert_default().label = Some(fitting.map(|(_, c)| c).collect());
        }
    });
}

pub fn take_notes() -> Notes {
    NOTES.with(|notes| notes.borrow_mut().as_mut().map(std::mem::take).unwrap_or_default())
}

/// The thread's time in a section, during which the notes of the enclosing one are put aside.
pub struct Stay {
    since: Nanos,
    enclosing: Option<Notes>,
}

impl Stay {
    pub fn begin() -> Self {
        Self { since: now(), enclosing: NOTES.with(|notes| notes.replace(Some(Notes::default()))) }
    }

    pub fn is_outermost(&self) -> bool {
        self.enclosing.is_none()
    }

    pub fn end(self) {
        let enclosing = self.enclosing.map(|notes| Notes { away: notes.away + now() - self.since, ..notes });
        NOTES.with(|notes| notes.replace(enclosing));
    }
}
