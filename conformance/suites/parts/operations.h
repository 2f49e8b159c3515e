/* One check per collective, for a whole context and for a group alike.
 *
 * A check has three parts, so that several groups can share their supersteps: everyone prepares, the members
 * call, and after the caller's sync everyone verifies. Areas end at guard pages. */
#include "check.h"

#include <lpf/collectives.h>

enum operation {
    BROADCAST,
    GATHER,
    SCATTER,
    ALLGATHER,
    ALLGATHER_OTHERS,
    ALLTOALL,
    REDUCE,
    ALLREDUCE,
    COMBINE,
    ALLCOMBINE,
    OPERATIONS
};

static inline bool is_reduction(enum operation op) { return op >= REDUCE; }

static inline bool has_root(enum operation op) { return op <= SCATTER || op == REDUCE || op == COMBINE; }

/* The queue entries that the header promises to be enough. */
static inline size_t queue_entries(enum operation op, size_t P) {
    switch (op) {
    case BROADCAST: return P > 4 ? 2 * P - 3 : P + 1;
    case GATHER:
    case SCATTER:
    case REDUCE: return P - 1;
    case ALLTOALL:
    case ALLREDUCE: return 2 * P - 2;
    default: return 2 * P;
    }
}

/* An element is the map x -> a*x + b. Composing them is associative but does not commute. Its 12 bytes divide
 * no power of two, so a piece cut inside an element shows. */
struct map {
    uint32_t a, b, folded;
};

static inline struct map map_of(lpf_pid_t pid, size_t i) {
    return (struct map){2 * (pid * 31 + (uint32_t)i) + 3, pid * pid + 7 * (uint32_t)i + 1, 1};
}

static inline struct map compose(struct map first, struct map then) {
    return (struct map){first.a * then.a, first.b * then.a + then.b, first.folded + then.folded};
}

static inline void reduce_maps(size_t n, const void *array, void *value) {
    const struct map *maps = array, *end = maps + n;
    struct map *result = value;
    CHECK((uintptr_t)array % _Alignof(struct map) == 0 && (n == 0 || result < maps || result >= end));
    for (; maps != end; maps++) *result = compose(*result, *maps);
}

static inline void combine_maps(size_t n, const void *combine, void *into) {
    const struct map *maps = combine;
    struct map *results = into;
    CHECK((uintptr_t)combine % _Alignof(struct map) == 0 && (uintptr_t)into % _Alignof(struct map) == 0);
    for (size_t i = 0; i < n; i++) results[i] = compose(results[i], maps[i]);
}

struct trial {
    enum operation op;
    /* Bytes per block, or elements for combine and allcombine. Reduce and allreduce take at most one. */
    size_t length;
    /* The members are the P pids lo, lo + stride, ...; `rank` is the caller's, or LPF_MAX_P. */
    lpf_pid_t lo, stride, P, rank, root_rank;
    /* Filled in by prepare. */
    lpf_pid_t s;
    char *src, *dst;
    size_t src_size, dst_size;
    lpf_memslot_t from, to;
};

static inline lpf_pid_t pid_of(const struct trial *t, lpf_pid_t rank) { return t->lo + rank * t->stride; }

#define UNTOUCHED pattern(1000)

/* Registers the two areas, each no larger than the operation needs on this process. */
static inline void prepare(lpf_t ctx, lpf_pid_t s, struct trial *t) {
    bool is_root = t->rank == t->root_rank;
    size_t all = t->P * t->length;
    if ((t->op == REDUCE || t->op == ALLREDUCE) && t->length > 1) t->length = 1;
    t->s = s;
    t->src_size = t->dst_size = t->length;
    if (t->op == BROADCAST && !is_root) t->src_size = 0;
    if (t->op == GATHER) t->dst_size = is_root ? all : 0;
    if (t->op == SCATTER) t->src_size = is_root ? all : 0;
    if (t->op >= ALLGATHER && t->op <= ALLTOALL) t->dst_size = all;
    if (t->op == ALLTOALL) t->src_size = all;
    /* The slot of a reduction is one element longer than needed. */
    if (is_reduction(t->op)) t->src_size = (t->length + 1) * sizeof(struct map), t->dst_size = 0;

    t->src = map_guarded(t->src_size, pattern(s));
    t->dst = map_guarded(t->dst_size, UNTOUCHED);
    for (size_t i = 0; is_reduction(t->op) && i <= t->length; i++) ((struct map *)t->src)[i] = map_of(s, i);
    t->from = GLOBAL_SLOT(ctx, t->src, t->src_size);
    t->to = GLOBAL_SLOT(ctx, t->dst, t->dst_size);
}

static inline lpf_err_t call(lpf_coll_t coll, const struct trial *t) {
    lpf_pid_t root = pid_of(t, t->root_rank);
    size_t element = sizeof(struct map);
    switch (t->op) {
    case BROADCAST: return lpf_broadcast(coll, t->from, t->to, t->length, root);
    case GATHER: return lpf_gather(coll, t->from, t->to, t->length, root);
    case SCATTER: return lpf_scatter(coll, t->from, t->to, t->length, root);
    case ALLGATHER: return lpf_allgather(coll, t->from, t->to, t->length, false);
    case ALLGATHER_OTHERS: return lpf_allgather(coll, t->from, t->to, t->length, true);
    case ALLTOALL: return lpf_alltoall(coll, t->from, t->to, t->length);
    case REDUCE: return lpf_reduce(coll, t->src, t->from, t->length * element, reduce_maps, root);
    case ALLREDUCE: return lpf_allreduce(coll, t->src, t->from, t->length * element, reduce_maps);
    case COMBINE: return lpf_combine(coll, t->src, t->from, t->length, element, combine_maps, root);
    default: return lpf_allcombine(coll, t->src, t->from, t->length, element, combine_maps);
    }
}

/* The stream that block k of dst must hold. */
static inline uint64_t expected_block(const struct trial *t, lpf_pid_t k) {
    uint64_t untouched = UNTOUCHED + k * t->length, roots = pattern(pid_of(t, t->root_rank));
    bool is_root = t->rank == t->root_rank;
    if (t->rank == LPF_MAX_P) return untouched;
    switch (t->op) {
    case BROADCAST: return is_root ? untouched : roots;
    case SCATTER: return is_root ? untouched : roots + t->rank * t->length;
    case ALLGATHER: return pattern(pid_of(t, k));
    case ALLTOALL: return k == t->rank ? untouched : pattern(pid_of(t, k)) + t->rank * t->length;
    default: return k == t->rank ? untouched : pattern(pid_of(t, k));
    }
}

static inline void verify_reduction(const struct trial *t) {
    bool is_member = t->rank != LPF_MAX_P;
    bool has_result = is_member && (!has_root(t->op) || t->rank == t->root_rank);
    bool is_undefined = is_member && !has_result && t->op == COMBINE;
    for (size_t i = is_undefined ? t->length : 0; i <= t->length; i++) {
        struct map expected = map_of(t->s, i), actual = ((struct map *)t->src)[i];
        if (has_result && i < t->length) {
            expected = map_of(t->lo, i);
            for (lpf_pid_t k = 1; k < t->P; k++) expected = compose(expected, map_of(pid_of(t, k), i));
        }
        if (memcmp(&actual, &expected, sizeof actual) != 0)
            FAIL("element %zu of %zu on process %u is wrong; it folds %u, and should fold %u", i, t->length,
                 t->s, actual.folded, expected.folded);
    }
}

/* Checks both areas and releases them. */
static inline void verify(lpf_t ctx, const struct trial *t) {
    if (is_reduction(t->op)) verify_reduction(t);
    else CHECK_PATTERN(t->src, t->src_size, pattern(t->s));
    for (lpf_pid_t k = 0; k * t->length < t->dst_size; k++)
        CHECK_PATTERN(t->dst + k * t->length, t->length, expected_block(t, k));
    OK(lpf_deregister(ctx, t->from));
    OK(lpf_deregister(ctx, t->to));
    unmap_guarded(t->src, t->src_size);
    unmap_guarded(t->dst, t->dst_size);
}

/* A length past the point where algorithms and transports change their ways, and that no count divides. */
static inline size_t large_length(enum operation op) {
    return op >= COMBINE     ? scaled(30011, 3001)
           : op == BROADCAST ? scaled(600011, 70001)
                             : scaled(70001, 9001);
}
