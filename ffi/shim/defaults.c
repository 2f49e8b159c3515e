/* Reads what the program may have been linked with. Stable Rust has no weak references. */
extern const char lpf_default_engine[] __attribute__((weak));

const char *shim_default_engine(void) { return lpf_default_engine; }

/* Defined by liblpf_debug. */
extern void lpf_debug_is_linked(void) __attribute__((weak));

_Bool shim_has_debug_layer(void) { return lpf_debug_is_linked != 0; }
