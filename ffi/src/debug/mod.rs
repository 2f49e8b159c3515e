//! The debug layer. Linking `liblpf_debug` gives every context a [`Layer`], which the core keeps informed
//! whoever calls it. The debug headers add the checks at the call, and say where each call stands.

mod calls;
mod intervals;
mod layer;
mod site;
mod sync;
mod watch;

use std::collections::BTreeSet;
use std::rc::Rc;

use parking_lot::RwLock;

use crate::handle::Handle;
use crate::types::{ROOT, lpf_t};
pub use layer::Layer;

/// The addresses of the handles that have a layer.
static CONTEXTS: RwLock<BTreeSet<usize>> = RwLock::new(BTreeSet::new());

unsafe extern "C" {
    safe fn shim_has_debug_layer() -> bool;
}

/// Starts checking a new context, if the program has the layer. The handle must not move afterwards.
pub fn attach(handle: &mut Handle) {
    if shim_has_debug_layer() {
        let layer = Rc::new(Layer::new(handle.core.pid()));
        handle.core.inspect(layer.clone());
        handle.debug = Some(layer);
        CONTEXTS.write().insert((&raw const *handle).addr());
    }
}

/// Follows the return of the SPMD function.
pub fn detach(handle: &mut Handle) {
    if let Some(layer) = handle.debug.take() {
        CONTEXTS.write().remove(&(&raw const *handle).addr());
        layer.warn_of_leftovers(&handle.core);
    }
}

/// Whether `ctx` is safe to follow.
fn is_live(ctx: lpf_t) -> bool {
    ctx == ROOT || CONTEXTS.read().contains(&ctx.0.addr())
}
