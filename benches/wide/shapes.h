/* Which requests a process makes. shapes.rs has the same for Rust. */

typedef enum { RING, SELF, TO_ONE, RANDOM, VARIED, OVERLAP, IN_PLACE, SLOTS, SHAPES } shape_t;
static const char *const SHAPE_NAMES[] = {"ring", "self", "to_one", "random", "varied", "overlap", "in_place", "slots"};

/* Under SLOTS, requests take turns on this many registrations. */
enum { MANY_SLOTS = 1000 };

typedef struct { shape_t shape; size_t s, p, count, size; } plan_t;
typedef struct { size_t peer, from, to, len, slot; } request_t;

static shape_t shape_named(const char *name) {
    shape_t shape = 0;
    while (strcmp(SHAPE_NAMES[shape], name))
        if (++shape == SHAPES) exit(1);
    return shape;
}

static inline unsigned char pattern_at(size_t at) { return (uint32_t)at * 0x9E3779B1u >> 24; }

/* The bytes of a source or a destination. */
static size_t extent_of(const plan_t *plan) { return plan->count * plan->size + 3; }

/* Request `i` of process `s`. No place is aligned, and destinations are shuffled in blocks of 64, or else swapped. */
static inline request_t request(const plan_t *plan, size_t s, size_t i) {
    const size_t size = plan->size, mix = (uint32_t)(i + s) * 0x9E3779B1u;
    const size_t place = (i | 63) < plan->count ? (i & ~63) | (i * 37 & 63) : (i | 1) < plan->count ? i ^ 1 : i;
    request_t r = {s + 1 == plan->p ? 0 : s + 1, 1 + i * size, 3 + place * size, size, 0};
    if (plan->shape == RING) return r;
    switch (plan->shape) {
    case SELF: r.peer = s; break;
    case TO_ONE: r.peer = 0; break;
    case RANDOM: r.peer = (uint32_t)(mix * mix) * plan->p >> 32; break;
    case VARIED: r.len = 1 + (mix * size >> 32); break;
    case OVERLAP: r.to = 3 + place * size / 2; break;
    case SLOTS: r.slot = i % MANY_SLOTS; break;
    default: break;
    }
    return r;
}
