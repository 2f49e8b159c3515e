//! Makes a collective that stops halfway a fault.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use lpf_core::{Context, Error, Result};

/// Runs `body`, and fails the context if it returns an error or panics. The panic goes on.
///
/// The peers cannot finish the call without this process, and its queue may name memory that is about to
/// go. A failed context tells the former and never touches the latter.
#[inline(always)]
pub fn guarded<R>(cx: &mut Context, name: &str, body: impl FnOnce(&mut Context) -> Result<R>) -> Result<R> {
    match catch_unwind(AssertUnwindSafe(|| body(cx))) {
        Ok(outcome) => outcome.map_err(|error| cx.fail(name, error)),
        Err(panic) => {
            cx.fail(name, Error::from_panic(&*panic));
            resume_unwind(panic)
        }
    }
}
