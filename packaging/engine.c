/* Compiled once per engine, with ENGINE as its quoted name. Linking it sets a program's default engine. */
#include <stdint.h>

/* For the library. Weak, so that of several the first one linked counts. */
__attribute__((weak, used, visibility("default"))) const char lpf_default_engine[] = ENGINE;

/* For lpfrun: an ELF note, which survives strip and --gc-sections. */
__attribute__((used, section(".note.lpf"), aligned(4))) static const struct {
    uint32_t owner_size, description_size, type;
    char owner[4];
    char description[sizeof ENGINE];
} note = {4, sizeof ENGINE, 1, "LPF", ENGINE};
