/* The operations of the core, BSMP and the collectives, and the bare ones that they are held against. */
#include <lpf/bsmp.h>
#include <lpf/collectives.h>
#include <lpf/core.h>

struct team {
    TEAM;
    lpf_t ctx;
    lpf_coll_t coll;
    lpf_bsmp_t bsmp;
    lpf_memslot_t src_slots[MANY_SLOTS], dst_slots[MANY_SLOTS], word_slot;
    long word;
};

static void barrier(team_t *t) { OK(lpf_sync(t->ctx, LPF_SYNC_DEFAULT)); }

static long from_root(team_t *t, long word) {
    t->word = word;
    OK(lpf_broadcast(t->coll, t->word_slot, t->word_slot, sizeof word, 0)), barrier(t);
    return t->word;
}

#define PUT OK(lpf_put(t->ctx, t->src_slots[r.slot], r.from, r.peer, t->dst_slots[r.slot], r.to, r.len, LPF_MSG_DEFAULT))
#define GET OK(lpf_get(t->ctx, r.peer, t->src_slots[r.slot], r.from, t->dst_slots[r.slot], r.to, r.len, LPF_MSG_DEFAULT))
static void put(team_t *t) { EACH(t, PUT); barrier(t); }
static void get(team_t *t) { EACH(t, GET); barrier(t); }
static void put_and_get(team_t *t) { EACH(t, i % 2 ? PUT : GET); barrier(t); }
static void copy(team_t *t) { EACH(t, memmove(t->dst + r.to, t->src + r.from, r.len)); }

static void send(team_t *t) {
    void *tag, *payload;
    size_t len;
    EACH(t, OK(lpf_send(t->bsmp, r.peer, t->word_slot, 0, t->src_slots[r.slot], r.from, r.len)));
    OK(lpf_bsmp_sync(t->bsmp, LPF_SYNC_DEFAULT));
    for (t->tally = 0; lpf_move(t->bsmp, &tag, &payload, &len), len != LPF_INVALID_SIZE;) t->tally += worth(payload, len);
    OK(lpf_bsmp_sync(t->bsmp, LPF_SYNC_DEFAULT));
}

static void register_all(team_t *t) {
    lpf_memslot_t *slots = malloc(t->plan.count * sizeof *slots);
    EACH(t, OK(lpf_register_global(t->ctx, t->src + r.from, r.len, &slots[i])));
    barrier(t);
    for (size_t i = 0; i < t->plan.count; ++i) OK(lpf_deregister(t->ctx, slots[i]));
    barrier(t), free(slots);
}

__attribute__((optimize("O3"))) static void add(size_t n, const void *restrict from, void *restrict into) {
    for (size_t i = 0; i < n; ++i) ((unsigned char *)into)[i] ^= ((const unsigned char *)from)[i];
}

#define COLLECTIVE(name, ...) static void name(team_t *t) { OK(lpf_##name(t->coll, __VA_ARGS__)), barrier(t); }
#define AREAS t->src_slots[0], t->dst_slots[0], t->plan.size
COLLECTIVE(broadcast, AREAS, 0)
COLLECTIVE(scatter, AREAS, 0)
COLLECTIVE(gather, AREAS, 0)
COLLECTIVE(allgather, AREAS, 0)
COLLECTIVE(alltoall, AREAS)
COLLECTIVE(combine, t->src, t->src_slots[0], t->plan.size, 1, add, 0)
COLLECTIVE(allcombine, t->src, t->src_slots[0], t->plan.size, 1, add)

static void add_up(size_t n, const void *from, void *into) {
    for (size_t i = 0; i < n; ++i) add(1, (const char *)from + i, into);
}
static void reduce_one(team_t *t) { OK(lpf_reduce(t->coll, t->src, t->src_slots[0], 1, add_up, 0)); }
static void allreduce_one(team_t *t) { OK(lpf_allreduce(t->coll, t->src, t->src_slots[0], 1, add_up)); }

static void nothing(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, lpf_args_t args) {}
static void rehook(team_t *t) { OK(lpf_rehook(t->ctx, nothing, LPF_NO_ARGS)); }
static void exec(team_t *t) { OK(lpf_exec(t->ctx, LPF_MAX_P, nothing, LPF_NO_ARGS)); }

static void *idle(void *argument) { return argument; }
static void spawn(team_t *t) {
    lpf_machine_t machine;
    OK(lpf_probe(t->ctx, &machine));
    pthread_t threads[machine.free_p];
    for (lpf_pid_t k = 1; k < machine.free_p; ++k) OK(pthread_create(&threads[k], NULL, idle, NULL));
    for (lpf_pid_t k = 1; k < machine.free_p; ++k) OK(pthread_join(threads[k], NULL));
}

static const operation_t OPERATIONS[] = {
    {"put", PUTS, put}, {"get", GETS, get}, {"put_and_get", BOTH, put_and_get}, {"send", MESSAGES, send},
    {"memcpy", NOTHING, copy}, {"sync", NOTHING, barrier}, {"register", NOTHING, register_all},
    {"broadcast", BROADCAST, broadcast}, {"scatter", SCATTER, scatter}, {"gather", GATHER, gather},
    {"allgather", ALLGATHER, allgather}, {"alltoall", ALLTOALL, alltoall},
    {"reduce", REDUCE, combine}, {"allreduce", ALLREDUCE, allcombine},
    {"reduce_one", REDUCE, reduce_one}, {"allreduce_one", ALLREDUCE, allreduce_one},
    {"nested", NOTHING, rehook}, {"section", NOTHING, exec}, {"pthread_create", NOTHING, spawn}, {0},
};

static int slots_of(const team_t *t) { return t->plan.shape == SLOTS ? MANY_SLOTS : 1; }

static void open_areas(team_t *t, size_t extent) {
    t->src = malloc(extent), t->dst = t->plan.shape == IN_PLACE ? t->src : malloc(extent);
    for (int k = 0; k < slots_of(t); ++k) {
        OK(lpf_register_global(t->ctx, t->src, extent, &t->src_slots[k]));
        OK(lpf_register_global(t->ctx, t->dst, extent, &t->dst_slots[k]));
    }
    OK(lpf_register_global(t->ctx, &t->word, sizeof t->word, &t->word_slot));
    OK(lpf_collectives_init(t->ctx, t->plan.s, t->plan.p, 1, 1, extent, &t->coll));
    OK(lpf_bsmp_create(t->ctx, t->plan.s, t->plan.p, extent, 4, extent < 1 << 24 ? extent : 1 << 24, &t->bsmp));
}

static void close_areas(team_t *t) {
    OK(lpf_bsmp_destroy(&t->bsmp)), OK(lpf_collectives_destroy(t->coll)), OK(lpf_deregister(t->ctx, t->word_slot));
    for (int k = 0; k < slots_of(t); ++k) OK(lpf_deregister(t->ctx, t->src_slots[k])), OK(lpf_deregister(t->ctx, t->dst_slots[k]));
    if (t->dst != t->src) free(t->dst);
    free(t->src);
}

static void spmd(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, lpf_args_t args) {
    team_t t = {.plan = {.s = s, .p = p}, .ctx = ctx};
    run(&t);
}

static int launch(void) {
    if (strcmp(arguments[1], "section") && strcmp(arguments[1], "pthread_create"))
        return lpf_exec(LPF_ROOT, LPF_MAX_P, spmd, LPF_NO_ARGS);
    spmd(LPF_ROOT, 0, 1, LPF_NO_ARGS);
    return 0;
}
