/* Stands between the library and libibverbs. It counts what passes, and fails on what a real adapter would
 * refuse although Soft-RoCE takes it. Include it in one file, and link with -rdynamic -libverbs -ldl. */
#define _GNU_SOURCE
#include "check.h"

#include <dlfcn.h>
#include <infiniband/verbs.h>

#define REAL(function) ((__typeof__(&function))(uintptr_t)dlvsym(RTLD_NEXT, #function, "IBVERBS_1.1"))
#undef ibv_reg_mr

enum { MOST_PAIRS = 16, MOST_DEPTH = 1024 };

static struct counts {
    /* Without the empty writes with which a long wait checks on its peer. */
    size_t requests, posts, signalled, inlined, reads, bytes_read;
    /* Reads of long letters, which are not among the other reads. */
    size_t fetches;
    size_t regions_made, regions_refused;
} spied;
static size_t live_regions, writable_regions, pair_count, max_message;
static uint32_t outbox_key;
/* Spoils the remote key of every read. */
static bool spoil_reads;

static struct pair {
    struct ibv_qp *qp;
    struct ibv_qp_cap cap;
    struct ibv_qp_attr path;
    /* The send queue: a ring of what has been posted and is not known to be complete. */
    size_t posted, retired;
    struct entry {
        bool is_signalled;
        uint32_t lkey;
    } queue[MOST_DEPTH];
} pairs[MOST_PAIRS];

static struct ibv_context_ops real_ops;

static struct pair *pair_numbered(uint32_t number) {
    for (size_t i = 0; i < pair_count; i++)
        if (pairs[i].qp->qp_num == number) return &pairs[i];
    FAIL("there is no queue pair %u", number);
}

static int spy_post_send(struct ibv_qp *qp, struct ibv_send_wr *first, struct ibv_send_wr **bad) {
    struct pair *pair = pair_numbered(qp->qp_num);
    for (struct ibv_send_wr *wr = first; wr; wr = wr->next) {
        size_t size = wr->num_sge ? wr->sg_list->length : 0;
        bool is_read = wr->opcode == IBV_WR_RDMA_READ, is_inline = wr->send_flags & IBV_SEND_INLINE,
             is_signalled = wr->send_flags & IBV_SEND_SIGNALED;
        CHECK(wr->num_sge == 0 || (wr->num_sge == 1 && size > 0));
        CHECK(size <= max_message);
        CHECK(!is_inline || (!is_read && size <= pair->cap.max_inline_data));
        CHECK(pair->posted - pair->retired < pair->cap.max_send_wr);
        pair->queue[pair->posted++ % MOST_DEPTH] =
            (struct entry){is_signalled, size && !is_inline ? wr->sg_list->lkey : 0};
        if (is_read && spoil_reads) wr->wr.rdma.rkey ^= 1;
        if (wr->opcode == IBV_WR_RDMA_WRITE && size == 0) continue;
        spied.requests++;
        spied.posts += wr == first;
        spied.signalled += is_signalled;
        spied.inlined += is_inline;
        if (is_read && wr->sg_list->lkey == outbox_key) {
            spied.fetches++;
        } else if (is_read) {
            spied.reads++;
            spied.bytes_read += size;
        }
    }
    return real_ops.post_send(qp, first, bad);
}

static int spy_poll_cq(struct ibv_cq *cq, int most, struct ibv_wc *completions) {
    int count = real_ops.poll_cq(cq, most, completions);
    for (struct ibv_wc *wc = completions; wc < completions + count; wc++) {
        if (wc->status != IBV_WC_SUCCESS || wc->opcode & IBV_WC_RECV) continue;
        struct pair *pair = pair_numbered(wc->qp_num);
        do CHECK(pair->retired < pair->posted);
        while (!pair->queue[pair->retired++ % MOST_DEPTH].is_signalled);
    }
    return count;
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *init) {
    /* A device may grant more than it was asked for, but need not. */
    uint32_t depth = init->cap.max_send_wr;
    struct ibv_qp *qp = REAL(ibv_create_qp)(pd, init);
    if (!qp) return NULL;
    CHECK(pair_count < MOST_PAIRS && depth <= MOST_DEPTH);
    pairs[pair_count].qp = qp;
    pairs[pair_count].cap = init->cap;
    pairs[pair_count++].cap.max_send_wr = depth;
    if (!real_ops.post_send) {
        real_ops = pd->context->ops;
        pd->context->ops.post_send = spy_post_send;
        pd->context->ops.poll_cq = spy_poll_cq;
    }
    return qp;
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask) {
    if (mask & IBV_QP_AV) {
        struct ibv_port_attr port;
        CHECK_EQ(ibv_query_port(qp->context, attr->ah_attr.port_num, &port), 0);
        CHECK(attr->path_mtu <= port.active_mtu);
        max_message = port.max_msg_sz;
        pair_numbered(qp->qp_num)->path = *attr;
    }
    return REAL(ibv_modify_qp)(qp, attr, mask);
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *memory, size_t size, int access) {
    /* Peers may write to the mailboxes, and to nothing else. */
    if (access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)) CHECK_EQ(++writable_regions, 1);
    struct ibv_mr *region = REAL(ibv_reg_mr)(pd, memory, size, access);
    if (region && access == (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ)) outbox_key = region->lkey;
    live_regions += region != NULL;
    spied.regions_made += region != NULL;
    spied.regions_refused += region == NULL;
    return region;
}

int ibv_dereg_mr(struct ibv_mr *region) {
    for (struct pair *pair = pairs; pair < pairs + pair_count; pair++)
        for (size_t i = pair->retired; pair->qp && i < pair->posted; i++)
            if (pair->queue[i % MOST_DEPTH].lkey == region->lkey)
                FAIL("a region went before its completions");
    live_regions--;
    return REAL(ibv_dereg_mr)(region);
}

int ibv_destroy_qp(struct ibv_qp *qp) {
    for (struct pair *pair = pairs; pair < pairs + pair_count; pair++)
        if (pair->qp == qp) pair->qp = NULL;
    return REAL(ibv_destroy_qp)(qp);
}

/* What stays registered for the whole job: the mailboxes, and the outbox with the shelf. */
enum { FIXED_REGIONS = 2 };

/* The processes of a job that ends in order give everything back themselves. */
__attribute__((destructor)) static void check_nothing_is_left(void) {
    CHECK_EQ(live_regions, 0);
    for (size_t i = 0; i < pair_count; i++) CHECK(!pairs[i].qp);
}

/* A source and a destination on every process, in slots of their own. */
struct areas {
    char *src, *dst;
    lpf_memslot_t src_slot, dst_slot;
    size_t size;
};

/* Ends with a sync, and starts the counts afresh. */
UNUSED static struct areas make_areas(lpf_t ctx, lpf_pid_t s, size_t size, size_t requests) {
    struct areas areas = {map_guarded(size, pattern(s)), map_guarded(size, 0), 0, 0, size};
    RESERVE(ctx, 4, requests);
    areas.src_slot = GLOBAL_SLOT(ctx, areas.src, size);
    areas.dst_slot = GLOBAL_SLOT(ctx, areas.dst, size);
    SYNC(ctx);
    spied = (struct counts){0};
    return areas;
}

UNUSED static void free_areas(lpf_t ctx, struct areas areas) {
    OK(lpf_deregister(ctx, areas.src_slot));
    OK(lpf_deregister(ctx, areas.dst_slot));
    CHECK_EQ(live_regions, FIXED_REGIONS);
    unmap_guarded(areas.src, areas.size);
    unmap_guarded(areas.dst, areas.size);
}
