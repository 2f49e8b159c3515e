// bsp.h with the types of MulticoreBSP, from C++.
//! flags: -lmcbsp
//! debug: true
#include "parts/bsp_tour.h"

#include <stdexcept>
#include <type_traits>
#include <vector>

static_assert(std::is_same<bsp_pid_t, unsigned>::value && std::is_same<bsp_nprocs_t, unsigned>::value, "");
static_assert(std::is_same<bsp_size_t, size_t>::value && bsp_size_unavailable == SIZE_MAX, "");

struct Registered {
    std::vector<unsigned> cells;
    explicit Registered(size_t count) : cells(count) { bsp_push_reg(cells.data(), count * sizeof(unsigned)); }
    ~Registered() { bsp_pop_reg(cells.data()); }
};

static unsigned found;

static void with_objects() {
    bsp_begin(bsp_nprocs());
    mcbsp_enable_checkpointing();
    Registered area(1);
    tour();
    unsigned size = bsp_pid() + 1;
    if (size == bsp_nprocs()) bsp_put(0, &size, area.cells.data(), 0, sizeof size);
    bsp_sync();
    if (bsp_pid() == 0) found = area.cells[0];
    mcbsp_disable_checkpointing();
    bsp_end();
}

MAIN_CASE(every_call_and_destructors_that_pop) {
    bsp_init(with_objects, 0, nullptr);
    with_objects();
    CHECK_EQ(found, p);
}

static void throws() {
    bsp_begin(bsp_nprocs());
    if (bsp_pid() == 1) throw std::runtime_error("on purpose");
    bsp_sync();
    bsp_end();
}

//! procs: 2
//! on: plain
//! debug: false
MAIN_CASE(an_exception_ends_the_job) {
    expect_status(134);
    expect_line("threw a C.. exception: on purpose");
    bsp_init(throws, 0, nullptr);
    throws();
}
