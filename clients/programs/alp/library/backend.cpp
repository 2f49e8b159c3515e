#include "alp.hpp"

#include <sys/mman.h>

#include <type_traits>
#include <vector>

static_assert(std::is_same<lpf_err_t, int>::value && std::is_same<lpf_t, void *>::value &&
                  std::is_same<lpf_pid_t, unsigned>::value,
              "ALP spells these types out");

namespace {

// Plain globals, so each process needs an address space of its own.
lpf_t ctx = LPF_NONE;
lpf_pid_t s, p;
lpf_coll_t coll = LPF_INVALID_COLL;
lpf_bsmp_t queue = LPF_INVALID_BSMP;
std::vector<long> scratch(64);
lpf_memslot_t scratch_slot = LPF_INVALID_MEMSLOT;

const size_t WORD = sizeof(long), PAGE = 4096;

void sync() { OK(lpf_sync(ctx, LPF_SYNC_DEFAULT)); }

lpf_memslot_t global(void *area, size_t size) {
    lpf_memslot_t slot;
    OK(lpf_register_global(ctx, area, size, &slot));
    return slot;
}

lpf_memslot_t local(void *area, size_t size) {
    lpf_memslot_t slot;
    OK(lpf_register_local(ctx, area, size, &slot));
    return slot;
}

void put(lpf_memslot_t from, size_t from_offset, lpf_pid_t pid, lpf_memslot_t to, size_t to_offset, size_t size) {
    OK(lpf_put(ctx, from, from_offset, pid, to, to_offset, size, LPF_MSG_DEFAULT));
}

void reserve(size_t slots, size_t requests) {
    OK(lpf_resize_memory_register(ctx, slots));
    OK(lpf_resize_message_queue(ctx, requests));
    sync();
}

/// Memory that faults if it is touched after `release`.
long *acquire() {
    void *page = mmap(nullptr, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(page != MAP_FAILED);
    return static_cast<long *>(page);
}

void release(long *page) { OK(mprotect(page, PAGE, PROT_NONE)); }

void add(size_t n, const void *array, void *value) {
    for (size_t i = 0; i < n; ++i) *static_cast<long *>(value) += static_cast<const long *>(array)[i];
}

void costs_are_zero() {
    lpf_machine_t machine = LPF_INVALID_MACHINE;
    OK(lpf_probe(ctx, &machine));
    CHECK(machine.g(p, WORD, LPF_SYNC_DEFAULT) == 0 && machine.l(p, WORD, LPF_SYNC_DEFAULT) == 0);
}

void empty_requests_name_anything() {
    const lpf_memslot_t nothing = global(nullptr, 0), local_nothing = local(nullptr, 0);
    sync();
    for (lpf_pid_t k = 0; k < p; ++k) {
        put(scratch_slot, scratch.size() * WORD, k, scratch_slot, scratch.size() * WORD, 0);
        put(LPF_INVALID_MEMSLOT, 0, k, LPF_INVALID_MEMSLOT, 0, 0);
        put(local_nothing, 0, k, nothing, 0, 0);
    }
    sync();
    OK(lpf_deregister(ctx, nothing));
    OK(lpf_deregister(ctx, local_nothing));
}

void one_slot_is_source_and_destination() {
    scratch[0] = 100 + s;
    for (lpf_pid_t k = 0; k < p; ++k) put(scratch_slot, 0, k, scratch_slot, (2 + s) * WORD, WORD);
    OK(lpf_get(ctx, s, scratch_slot, 0, scratch_slot, WORD, WORD, LPF_MSG_DEFAULT));
    sync();
    CHECK(scratch[1] == 100 + s);
    for (lpf_pid_t k = 0; k < p; ++k) CHECK(scratch[2 + k] == 100 + k);
}

void slots_come_and_go_without_a_sync() {
    long *old_page = acquire(), *new_page = acquire();
    const lpf_memslot_t old_slot = global(old_page, PAGE);
    sync();
    scratch[0] = 200 + s;
    put(scratch_slot, 0, (s + 1) % p, scratch_slot, WORD, WORD);
    OK(lpf_deregister(ctx, old_slot));
    release(old_page);
    const lpf_memslot_t new_slot = global(new_page, PAGE);
    sync();
    put(scratch_slot, WORD, (s + p - 1) % p, new_slot, 0, WORD);
    sync();
    CHECK(*new_page == 200 + s);
    // The slot leaks, and outlives its memory until the end of the section.
    release(new_page);
}

void capacities_grow() {
    const size_t count = 600;
    reserve(2 * 501, 2 * count);
    std::vector<long> values(count);
    std::vector<lpf_memslot_t> slots;
    for (long &value : values) slots.push_back(global(&value, WORD));
    sync();
    scratch[0] = 7;
    for (lpf_memslot_t slot : slots) put(scratch_slot, 0, (s + 1) % p, slot, 0, WORD);
    sync();
    CHECK(values == std::vector<long>(count, 7));
}

void blocks_move() {
    std::vector<long> blocks(p, -1);
    const lpf_memslot_t slot = global(blocks.data(), p * WORD);
    OK(lpf_collectives_destroy(coll));
    OK(lpf_collectives_init(ctx, s, p, 1, WORD, PAGE, &coll));
    scratch[0] = s;
    OK(lpf_allgather(coll, scratch_slot, slot, WORD, false));
    sync();
    OK(lpf_alltoall(coll, slot, scratch_slot, WORD));
    sync();
    for (lpf_pid_t k = 0; k < p; ++k) CHECK(blocks[k] == k && (k == s || scratch[k] == s));
    scratch[0] = 10 * s;
    OK(lpf_gather(coll, scratch_slot, slot, WORD, 0));
    sync();
    scratch[0] = 0;
    OK(lpf_scatter(coll, slot, scratch_slot, WORD, 0));
    sync();
    OK(lpf_reduce(coll, scratch.data(), scratch_slot, WORD, add, 0));
    sync();
    CHECK(scratch[0] == (s == 0 ? 5 * p * (p - 1) : 10 * s));
    OK(lpf_deregister(ctx, slot));
}

} // namespace

void alp::begin(lpf_t context, lpf_pid_t pid, lpf_pid_t nprocs) {
    int running = 0;
    OK(MPI_Initialized(&running));
    CHECK(running && ctx == LPF_NONE && scratch.size() >= nprocs + 2);
    ctx = context, s = pid, p = nprocs;
    reserve(501, 200);
    scratch_slot = global(scratch.data(), scratch.size() * WORD);
    OK(lpf_collectives_init(ctx, s, p, 1, WORD, WORD, &coll));
    OK(lpf_bsmp_create(ctx, s, p, WORD, 0, 1, &queue));
    costs_are_zero();
    empty_requests_name_anything();
    one_slot_is_source_and_destination();
    slots_come_and_go_without_a_sync();
    capacities_grow();
    blocks_move();
}

void alp::end() {
    OK(lpf_bsmp_destroy(&queue));
    CHECK(queue == LPF_INVALID_BSMP);
    OK(lpf_collectives_destroy(coll));
    ctx = LPF_NONE;
}

long alp::sum(long value) {
    scratch[0] = value;
    OK(lpf_allreduce(coll, scratch.data(), scratch_slot, WORD, add));
    sync();
    return scratch[0];
}

void alp::broadcast(void *data, size_t size) {
    const lpf_memslot_t source = global(s == 0 ? data : nullptr, s == 0 ? size : 0);
    sync();
    const lpf_memslot_t destination = local(data, size);
    OK(lpf_broadcast(coll, source, destination, size, 0));
    sync();
    OK(lpf_deregister(ctx, destination));
    OK(lpf_deregister(ctx, source));
}
