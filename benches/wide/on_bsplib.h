/* The operations of standard BSPlib. */
#include <bsp.h>

struct team {
    TEAM;
};

static void barrier(team_t *t) { bsp_sync(); }

static long from_root(team_t *t, long word) {
    bsp_push_reg(&word, sizeof word), bsp_sync();
    bsp_get(0, &word, 0, &word, sizeof word), bsp_pop_reg(&word), bsp_sync();
    return word;
}

/* Registration k starts k bytes before its area, since BSPlib tells them apart by address. */
#define PUT(call) call(r.peer, t->src + r.from, t->dst - r.slot, r.slot + r.to, r.len)
#define GET(call) call(r.peer, t->src - r.slot, r.slot + r.from, t->dst + r.to, r.len)
static void put(team_t *t) { EACH(t, PUT(bsp_put)); bsp_sync(); }
static void hpput(team_t *t) { EACH(t, PUT(bsp_hpput)); bsp_sync(); }
static void get(team_t *t) { EACH(t, GET(bsp_get)); bsp_sync(); }
static void hpget(team_t *t) { EACH(t, GET(bsp_hpget)); bsp_sync(); }
static void put_and_get(team_t *t) { EACH(t, i % 2 ? PUT(bsp_put) : GET(bsp_get)); bsp_sync(); }

static void receive(team_t *t) {
    const void *tag, *payload;
    bsp_sync(), t->tally = 0;
    for (int len; (len = bsp_hpmove(&tag, &payload)) >= 0;) t->tally += worth(payload, len);
}
static void send(team_t *t) { EACH(t, bsp_send(r.peer, &i, t->src + r.from, r.len)); receive(t); }
static void hpsend(team_t *t) { EACH(t, bsp_hpsend(r.peer, &i, t->src + r.from, r.len)); receive(t); }

static void register_all(team_t *t) {
    EACH(t, bsp_push_reg(t->src + r.from, r.len));
    bsp_sync();
    EACH(t, bsp_pop_reg(t->src + r.from));
    bsp_sync();
}

static const operation_t OPERATIONS[] = {
    {"put", PUTS, put}, {"hpput", PUTS, hpput}, {"get", GETS, get}, {"hpget", GETS, hpget},
    {"put_and_get", BOTH, put_and_get}, {"send", MESSAGES, send}, {"hpsend", MESSAGES, hpsend},
    {"sync", NOTHING, barrier}, {"register", NOTHING, register_all}, {0},
};

static unsigned char *open_area(const team_t *t, size_t extent) {
    unsigned char *area = (unsigned char *)malloc(MANY_SLOTS + extent) + MANY_SLOTS;
    for (int k = 0; k < (t->plan.shape == SLOTS ? MANY_SLOTS : 1); ++k) bsp_push_reg(area - k, k + extent);
    return area;
}

static void open_areas(team_t *t, size_t extent) {
    int tag_size = 4;
    t->src = open_area(t, extent), t->dst = t->plan.shape == IN_PLACE ? t->src : open_area(t, extent);
    bsp_set_tagsize(&tag_size), bsp_sync();
}

static void close_areas(team_t *t) {
    if (t->dst != t->src) free(t->dst - MANY_SLOTS);
    free(t->src - MANY_SLOTS);
}

void spmd(void) {
    bsp_begin(bsp_nprocs());
    team_t t = {.plan = {.s = bsp_pid(), .p = bsp_nprocs()}};
    run(&t);
    bsp_end();
}

static int launch(void) { return bsp_init(spmd, n_arguments, arguments), spmd(), 0; }
