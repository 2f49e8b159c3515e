//! The C side of the debug layer. Linking `liblpf_debug` gives every context a [`Layer`]. The debug headers add
//! the checks at the call, and say where each call stands.

mod calls;
mod reports;

use std::cell::Cell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub use lpf_debug::Layer;
use parking_lot::RwLock;

use crate::handle::Handle;
use crate::types::{ROOT, lpf_t};

/// The addresses of the handles that have a layer.
static CONTEXTS: RwLock<BTreeSet<usize>> = RwLock::new(BTreeSet::new());
/// How many have left that set.
static ENDED: AtomicU64 = AtomicU64::new(0);

unsafe extern "C" {
    safe fn shim_has_debug_layer() -> bool;
}

/// Starts checking a new context, if the program has the layer. The handle must not move afterwards.
pub fn attach(handle: &mut Handle) {
    if shim_has_debug_layer() {
        let layer = Rc::new(Layer::new(handle.core.pid(), reports::violation));
        handle.core.inspect(layer.clone());
        handle.debug = Some(layer);
        CONTEXTS.write().insert((&raw const *handle).addr());
    }
}

/// Follows the return of the SPMD function.
pub fn detach(handle: &mut Handle) {
    if let Some(layer) = handle.debug.take() {
        CONTEXTS.write().remove(&(&raw const *handle).addr());
        ENDED.fetch_add(1, Relaxed);
        layer.warn_of_leftovers();
    }
}

/// Whether `ctx` is safe to follow.
fn is_live(ctx: lpf_t) -> bool {
    thread_local! {
        /// A context that was live when so many had ended. It spares a loop the lock that all threads share.
        static SEEN: Cell<(lpf_t, u64)> = const { Cell::new((ROOT, 0)) };
    }
    let now = (ctx, ENDED.load(Relaxed));
    let is_live = SEEN.get() == now || ctx == ROOT || CONTEXTS.read().contains(&ctx.0.addr());
    if is_live {
        SEEN.set(now);
    }
    is_live
}
