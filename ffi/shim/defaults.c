/* Reads what the program may have been linked with. Stable Rust has no weak references. */
extern const char lpf_default_engine[] __attribute__((weak));

const char *shim_default_engine(void) { return lpf_default_engine; }
