/* MPI's operations that do the same work. Its window is on memory that it has allocated, which is
 * its fastest kind, or with -DOWN_MEMORY on the program's. */
#include <mpi.h>

#define WORLD MPI_COMM_WORLD

struct team {
    TEAM;
    MPI_Win window;
    size_t dst_start;
};

static void barrier(team_t *t) { MPI_Win_fence(0, t->window); }
static long from_root(team_t *t, long word) { return MPI_Bcast(&word, 1, MPI_LONG, 0, WORLD), word; }

#define PUT MPI_Put(t->src + r.from, r.len, MPI_BYTE, r.peer, t->dst_start + r.to, r.len, MPI_BYTE, t->window)
#define GET MPI_Get(t->dst + r.to, r.len, MPI_BYTE, r.peer, r.from, r.len, MPI_BYTE, t->window)
static void put(team_t *t) { EACH(t, PUT); barrier(t); }
/* A get must not read before the owner has finished writing, which takes a fence of its own. */
static void get(team_t *t) { barrier(t); EACH(t, GET); barrier(t); }

/* A superstep ends when all have their data, so those with a root end with a barrier. */
#define BLOCKS t->src, t->plan.size, MPI_BYTE, t->dst, t->plan.size, MPI_BYTE
#define VECTOR t->src, t->plan.size, MPI_UINT8_T, MPI_BXOR
static void wait(team_t *t) { MPI_Barrier(WORLD); }
static void broadcast(team_t *t) { MPI_Bcast(t->plan.s ? t->dst : t->src, t->plan.size, MPI_BYTE, 0, WORLD), wait(t); }
static void scatter(team_t *t) {
    MPI_Scatter(t->src, t->plan.size, MPI_BYTE, t->plan.s ? t->dst : MPI_IN_PLACE, t->plan.size, MPI_BYTE, 0, WORLD), wait(t);
}
static void gather(team_t *t) {
    MPI_Gather(t->plan.s ? t->src : MPI_IN_PLACE, t->plan.size, MPI_BYTE, t->dst, t->plan.size, MPI_BYTE, 0, WORLD), wait(t);
}
static void allgather(team_t *t) { MPI_Allgather(BLOCKS, WORLD); }
static void alltoall(team_t *t) { MPI_Alltoall(BLOCKS, WORLD); }
static void reduce(team_t *t) { MPI_Reduce(t->plan.s ? t->src : MPI_IN_PLACE, VECTOR, 0, WORLD), wait(t); }
static void allreduce(team_t *t) { MPI_Allreduce(MPI_IN_PLACE, VECTOR, WORLD); }

static void duplicate(team_t *t) {
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm), MPI_Comm_free(&comm);
}

static const operation_t OPERATIONS[] = {
    {"put", PUTS, put}, {"get", GETS, get}, {"sync", NOTHING, wait},
    {"broadcast", BROADCAST, broadcast}, {"scatter", SCATTER, scatter}, {"gather", GATHER, gather},
    {"allgather", ALLGATHER, allgather}, {"alltoall", ALLTOALL, alltoall},
    {"reduce", REDUCE, reduce}, {"allreduce", ALLREDUCE, allreduce}, {"nested", NOTHING, duplicate}, {0},
};

static void open_areas(team_t *t, size_t extent) {
#ifdef OWN_MEMORY
    MPI_Win_create(t->src = malloc(2 * extent), 2 * extent, 1, MPI_INFO_NULL, WORLD, &t->window);
#else
    MPI_Win_allocate(2 * extent, 1, MPI_INFO_NULL, WORLD, &t->src, &t->window);
#endif
    t->dst_start = extent, t->dst = t->src + extent;
}

static void close_areas(team_t *t) { MPI_Win_free(&t->window); }

static int launch(void) {
    int s, p;
    MPI_Init(NULL, NULL), MPI_Comm_rank(WORLD, &s), MPI_Comm_size(WORLD, &p);
    team_t t = {.plan = {.s = s, .p = p}};
    run(&t);
    return MPI_Finalize();
}
