/* Misuse gives an error on every process and a line that locates it, and touches nothing outside an area.
 * The last process is the culprit. Areas end at a guard page. */
#include "check.h"

#include <limits.h>

enum { AREA = 100, STEPS_BEFORE = 11 };

struct scene {
    lpf_t ctx;
    size_t size;
    char *memory;
    lpf_memslot_t global, local;
};

#define CULPRIT (s == p - 1)

/* Makes enough syncs for the superstep's number to differ from any other in a message. */
static struct scene set_scene(lpf_t ctx, size_t size) {
    char *memory = map_guarded(size, pattern(0));
    RESERVE(ctx, 4, 8);
    struct scene scene = {ctx, size, memory, GLOBAL_SLOT(ctx, memory, size), LOCAL_SLOT(ctx, memory, size)};
    for (int i = 1; i < STEPS_BEFORE; i++) SYNC(ctx);
    return scene;
}

static void expect_fault(lpf_pid_t pid, const char *call) {
    expect_line("process %u\\b", pid);
    expect_line("superstep %d\\b", STEPS_BEFORE);
    expect_line("%s", call);
    expect_line_count(1);
}

static void expect_slot(lpf_memslot_t slot) { expect_line("\\b(%zu|%#zx)\\b", slot, slot); }

static void expect_range(size_t offset, size_t size) {
    expect_line("\\b%zu\\b.*\\b(%zu|%zu)\\b|\\b%zu\\b.*\\b%zu\\b", offset, size, offset + size, size, offset);
}

/* Checks what holds in a failed context. Every area has the same bytes, so any stray write shows. */
static void check_aftermath(struct scene scene) {
    lpf_t ctx = scene.ctx;
    lpf_err_t first = lpf_sync(ctx, LPF_SYNC_DEFAULT);
    CHECK(first == LPF_SUCCESS || first == LPF_ERR_FATAL);
    FATAL(lpf_sync(ctx, LPF_SYNC_DEFAULT));
    FATAL(lpf_sync(ctx, LPF_SYNC_DEFAULT));
    CHECK(lpf_last_error(ctx));
    OK(lpf_deregister(ctx, scene.local));
    OK(lpf_deregister(ctx, scene.global));
    CHECK_PATTERN(scene.memory, scene.size, pattern(0));
    unmap_guarded(scene.memory, scene.size);
}

/* Faults found at the call. Each is a put and a get with the same two sides. */

enum call { PUT_CALL, GET_CALL };
enum flaw {
    PID_IS_P,
    PID_IS_HUGE,
    UNKNOWN_HERE,
    UNKNOWN_THERE,
    INVALID_HERE,
    INVALID_THERE,
    STALE_LOCAL,
    STALE_GLOBAL,
    LOCAL_THERE,
    ONE_PAST_HERE,
    FAR_PAST_HERE,
    OVERFLOW_HERE,
    OVERFLOW_THERE
};

struct request {
    lpf_pid_t pid;
    lpf_memslot_t here, there;
    size_t here_offset, there_offset, size;
};

static lpf_err_t issue(lpf_t ctx, enum call call, struct request r) {
    return call == PUT_CALL
               ? lpf_put(ctx, r.here, r.here_offset, r.pid, r.there, r.there_offset, r.size, LPF_MSG_DEFAULT)
               : lpf_get(ctx, r.pid, r.there, r.there_offset, r.here, r.here_offset, r.size, LPF_MSG_DEFAULT);
}

static const char *name_of(enum call call) { return call == PUT_CALL ? "put" : "get"; }

static void refuse(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, enum call call, enum flaw flaw) {
    struct scene scene = set_scene(ctx, AREA);
    lpf_memslot_t stale_global = GLOBAL_SLOT(ctx, scene.memory, AREA);
    lpf_memslot_t stale_local = LOCAL_SLOT(ctx, scene.memory, AREA);
    OK(lpf_deregister(ctx, stale_global));
    OK(lpf_deregister(ctx, stale_local));
    /* A stale slot must not come to name a newer area. */
    GLOBAL_SLOT(ctx, scene.memory, AREA);
    LOCAL_SLOT(ctx, scene.memory, AREA);

    if (CULPRIT) {
        struct request r = {0, scene.local, scene.global, 0, 50, 23};
        switch (flaw) {
        case PID_IS_P: r.pid = p; break;
        case PID_IS_HUGE:
            r.pid = UINT_MAX;
            expect_line("%u", UINT_MAX);
            break;
        case UNKNOWN_HERE: expect_slot(r.here = 987654); break;
        case UNKNOWN_THERE: expect_slot(r.there = 987654); break;
        case INVALID_HERE: r.here = LPF_INVALID_MEMSLOT; break;
        case INVALID_THERE: r.there = LPF_INVALID_MEMSLOT; break;
        case STALE_LOCAL: expect_slot(r.here = stale_local); break;
        case STALE_GLOBAL: expect_slot(r.there = stale_global); break;
        case LOCAL_THERE:
            r.pid = s;
            expect_slot(r.there = scene.local);
            break;
        case ONE_PAST_HERE:
            expect_slot(r.here);
            expect_range(r.here_offset = AREA - 22, r.size);
            break;
        case FAR_PAST_HERE: expect_range(r.here_offset = SIZE_MAX / 2, r.size); break;
        case OVERFLOW_HERE: expect_line("%zu", r.here_offset = SIZE_MAX - 9); break;
        case OVERFLOW_THERE: expect_line("%zu", r.there_offset = SIZE_MAX - 9); break;
        }
        expect_fault(s, name_of(call));
        CHECK(lpf_last_error(ctx) == NULL);
        FATAL(issue(ctx, call, r));
        CHECK(strstr(lpf_last_error(ctx), name_of(call)));
    }
    check_aftermath(scene);
}

FAULT_CASE(put_to_pid_p) { refuse(ctx, s, p, PUT_CALL, PID_IS_P); }
FAULT_CASE(get_from_pid_p) { refuse(ctx, s, p, GET_CALL, PID_IS_P); }
FAULT_CASE(put_to_a_huge_pid) { refuse(ctx, s, p, PUT_CALL, PID_IS_HUGE); }
FAULT_CASE(get_from_a_huge_pid) { refuse(ctx, s, p, GET_CALL, PID_IS_HUGE); }
FAULT_CASE(put_from_an_unknown_slot) { refuse(ctx, s, p, PUT_CALL, UNKNOWN_HERE); }
FAULT_CASE(get_to_an_unknown_slot) { refuse(ctx, s, p, GET_CALL, UNKNOWN_HERE); }
FAULT_CASE(put_to_an_unknown_slot) { refuse(ctx, s, p, PUT_CALL, UNKNOWN_THERE); }
FAULT_CASE(get_from_an_unknown_slot) { refuse(ctx, s, p, GET_CALL, UNKNOWN_THERE); }
FAULT_CASE(put_from_the_invalid_slot) { refuse(ctx, s, p, PUT_CALL, INVALID_HERE); }
FAULT_CASE(get_to_the_invalid_slot) { refuse(ctx, s, p, GET_CALL, INVALID_HERE); }
FAULT_CASE(put_to_the_invalid_slot) { refuse(ctx, s, p, PUT_CALL, INVALID_THERE); }
FAULT_CASE(get_from_the_invalid_slot) { refuse(ctx, s, p, GET_CALL, INVALID_THERE); }
FAULT_CASE(put_from_a_deregistered_slot) { refuse(ctx, s, p, PUT_CALL, STALE_LOCAL); }
FAULT_CASE(get_to_a_deregistered_slot) { refuse(ctx, s, p, GET_CALL, STALE_LOCAL); }
FAULT_CASE(put_to_a_deregistered_slot) { refuse(ctx, s, p, PUT_CALL, STALE_GLOBAL); }
FAULT_CASE(get_from_a_deregistered_slot) { refuse(ctx, s, p, GET_CALL, STALE_GLOBAL); }
FAULT_CASE(put_to_a_local_slot) { refuse(ctx, s, p, PUT_CALL, LOCAL_THERE); }
FAULT_CASE(get_from_a_local_slot) { refuse(ctx, s, p, GET_CALL, LOCAL_THERE); }
FAULT_CASE(put_from_one_byte_too_many) { refuse(ctx, s, p, PUT_CALL, ONE_PAST_HERE); }
FAULT_CASE(get_to_one_byte_too_many) { refuse(ctx, s, p, GET_CALL, ONE_PAST_HERE); }
FAULT_CASE(put_from_far_outside) { refuse(ctx, s, p, PUT_CALL, FAR_PAST_HERE); }
FAULT_CASE(get_to_far_outside) { refuse(ctx, s, p, GET_CALL, FAR_PAST_HERE); }
FAULT_CASE(put_source_overflows) { refuse(ctx, s, p, PUT_CALL, OVERFLOW_HERE); }
FAULT_CASE(get_destination_overflows) { refuse(ctx, s, p, GET_CALL, OVERFLOW_HERE); }
FAULT_CASE(put_destination_overflows) { refuse(ctx, s, p, PUT_CALL, OVERFLOW_THERE); }
FAULT_CASE(get_source_overflows) { refuse(ctx, s, p, GET_CALL, OVERFLOW_THERE); }

/* The culprit makes `call`, which must fail with a line that has `name` in it. */
#define REFUSE_CALL(name, call) \
    struct scene scene = set_scene(ctx, AREA); \
    if (CULPRIT) { \
        expect_fault(s, name); \
        FATAL(call); \
    } \
    check_aftermath(scene)

FAULT_CASE(deregister_an_unknown_slot) { REFUSE_CALL("deregister.*987654", lpf_deregister(ctx, 987654)); }
FAULT_CASE(deregister_the_invalid_slot) {
    REFUSE_CALL("deregister", lpf_deregister(ctx, LPF_INVALID_MEMSLOT));
}
FAULT_CASE(register_null_globally) { REFUSE_CALL("regist", lpf_register_global(ctx, NULL, 1, &(size_t){0})); }
FAULT_CASE(register_null_locally) { REFUSE_CALL("regist", lpf_register_local(ctx, NULL, 1, &(size_t){0})); }
FAULT_CASE(register_globally_into_null) { REFUSE_CALL("regist", lpf_register_global(ctx, &s, 1, NULL)); }
FAULT_CASE(register_locally_into_null) { REFUSE_CALL("regist", lpf_register_local(ctx, &s, 1, NULL)); }
FAULT_CASE(probe_into_null) { REFUSE_CALL("probe", lpf_probe(ctx, NULL)); }

static lpf_err_t deregister_twice(lpf_t ctx) {
    lpf_memslot_t slot = LOCAL_SLOT(ctx, NULL, 0);
    OK(lpf_deregister(ctx, slot));
    expect_slot(slot);
    return lpf_deregister(ctx, slot);
}

FAULT_CASE(deregister_twice) { REFUSE_CALL("deregister", deregister_twice(ctx)); }

/* Faults found at the sync. */

/* Process 0's area is one byte too short for the culprit's request. */
static void pass_remote_area(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, enum call call, size_t size) {
    struct scene scene = set_scene(ctx, size + 30);
    if (CULPRIT) {
        expect_fault(s, name_of(call));
        expect_slot(scene.global);
        expect_range(31, size);
        OK(issue(ctx, call, (struct request){0, scene.local, scene.global, 0, 31, size}));
    }
    check_aftermath(scene);
}

FAULT_CASE(small_put_passes_the_remote_area) { pass_remote_area(ctx, s, p, PUT_CALL, 23); }
FAULT_CASE(small_get_passes_the_remote_area) { pass_remote_area(ctx, s, p, GET_CALL, 23); }
FAULT_CASE(medium_put_passes_the_remote_area) { pass_remote_area(ctx, s, p, PUT_CALL, 200); }
FAULT_CASE(medium_get_passes_the_remote_area) { pass_remote_area(ctx, s, p, GET_CALL, 200); }
FAULT_CASE(large_put_passes_the_remote_area) {
    pass_remote_area(ctx, s, p, PUT_CALL, scaled(2 * MIB, 70000));
}
FAULT_CASE(large_get_passes_the_remote_area) {
    pass_remote_area(ctx, s, p, GET_CALL, scaled(2 * MIB, 70000));
}

/* Adjacent requests may be merged, but the bad one at their end must still be found. */
FAULT_CASE(last_of_many_adjacent_puts_passes_the_remote_area) {
    size_t size = scaled(2 * MIB, 64 * KIB);
    struct scene scene = set_scene(ctx, size);
    if (CULPRIT) {
        expect_fault(s, "put");
        for (size_t at = 0; at <= size; at += 32) PUT(ctx, scene.local, at % size, 0, scene.global, at, 32);
    }
    check_aftermath(scene);
}

/* Peers have large transfers under way when the fault comes to light. They copy equal bytes. */
FAULT_CASE(a_fault_amid_valid_traffic) {
    size_t half = scaled(MIB, 70000);
    struct scene scene = set_scene(ctx, 2 * half);
    PUT(ctx, scene.local, 0, NEXT, scene.global, 0, half);
    GET(ctx, PREVIOUS, scene.global, half, scene.local, half, half);
    if (CULPRIT) {
        expect_fault(s, "get");
        GET(ctx, 0, scene.global, 2 * half, scene.local, 0, 1);
    }
    check_aftermath(scene);
}

/* The slot on one side of a queued request goes, and its memory with it. */
static void outlive_slot(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, enum call call, bool is_remote, size_t size) {
    struct scene scene = set_scene(ctx, size);
    char *doomed = map_guarded(size, pattern(1));
    lpf_memslot_t slot = is_remote ? GLOBAL_SLOT(ctx, doomed, size) : LOCAL_SLOT(ctx, doomed, size);
    SYNC(ctx);
    if (CULPRIT) {
        expect_line("superstep %d\\b", STEPS_BEFORE + 1);
        expect_slot(slot);
        expect_line_count(1);
        OK(issue(ctx, call,
                 (struct request){0, is_remote ? scene.local : slot, is_remote ? slot : scene.global, 0, 0,
                                  size}));
    }
    OK(lpf_deregister(ctx, slot));
    unmap_guarded(doomed, size);
    check_aftermath(scene);
}

#define LARGE scaled(8 * MIB, 70000)

FAULT_CASE(small_put_outlives_its_destination) { outlive_slot(ctx, s, p, PUT_CALL, true, 8); }
FAULT_CASE(large_put_outlives_its_destination) { outlive_slot(ctx, s, p, PUT_CALL, true, LARGE); }
FAULT_CASE(small_get_outlives_its_source) { outlive_slot(ctx, s, p, GET_CALL, true, 8); }
FAULT_CASE(large_get_outlives_its_source) { outlive_slot(ctx, s, p, GET_CALL, true, LARGE); }
FAULT_CASE(small_get_outlives_its_destination) { outlive_slot(ctx, s, p, GET_CALL, false, 8); }
FAULT_CASE(large_get_outlives_its_destination) { outlive_slot(ctx, s, p, GET_CALL, false, LARGE); }

static void check_disagreement(struct scene scene) {
    expect_line("superstep \\d+.*regist");
    check_aftermath(scene);
}

//! procs: 2 3 7
FAULT_CASE(one_process_registers_more) {
    struct scene scene = set_scene(ctx, AREA);
    if (CULPRIT) GLOBAL_SLOT(ctx, NULL, 0);
    check_disagreement(scene);
}

//! procs: 2 3 7
FAULT_CASE(one_process_deregisters_more) {
    struct scene scene = set_scene(ctx, AREA);
    lpf_memslot_t slot = GLOBAL_SLOT(ctx, NULL, 0);
    if (CULPRIT) OK(lpf_deregister(ctx, slot));
    check_disagreement(scene);
}

//! procs: 2 3 7
FAULT_CASE(processes_deregister_different_slots) {
    struct scene scene = set_scene(ctx, AREA);
    lpf_memslot_t slots[] = {GLOBAL_SLOT(ctx, NULL, 0), GLOBAL_SLOT(ctx, NULL, 0)};
    OK(lpf_deregister(ctx, slots[CULPRIT]));
    check_disagreement(scene);
}

//! procs: 2 3 7
FAULT_CASE(processes_deregister_in_different_orders) {
    struct scene scene = set_scene(ctx, AREA);
    lpf_memslot_t slots[] = {GLOBAL_SLOT(ctx, NULL, 0), GLOBAL_SLOT(ctx, NULL, 0)};
    OK(lpf_deregister(ctx, slots[CULPRIT]));
    OK(lpf_deregister(ctx, slots[!CULPRIT]));
    check_disagreement(scene);
}

/* No sync follows the fault, so only leaving the section can spread it. */
FAULT_CASE(a_fault_just_before_the_return) {
    expect_line_count(1);
    if (CULPRIT) FATAL(lpf_deregister(ctx, 987654));
}

FAULT_CASE(the_first_fault_is_the_one_kept) {
    expect_line("987654");
    FATAL(lpf_deregister(ctx, 987654));
    FATAL(lpf_put(ctx, 123456, 0, p, 123456, 0, 1, LPF_MSG_DEFAULT));
    FATAL(lpf_sync(ctx, LPF_SYNC_DEFAULT));
    CHECK(strstr(lpf_last_error(ctx), "987654"));
}
