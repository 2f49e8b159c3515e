/* lpf_probe and lpf/topology.h. */
#include "check.h"

#include <lpf/topology.h>
#include <unistd.h>

enum { COUNTS = 5, SIZES = 5 };

struct costs {
    double g[COUNTS][SIZES], l[COUNTS][SIZES];
};

static struct costs read_costs(lpf_t ctx, bool are_measured) {
    lpf_machine_t machine;
    OK(lpf_probe(ctx, &machine));
    const lpf_pid_t counts[COUNTS] = {1, 2, machine.p, machine.p + 1, LPF_MAX_P};
    const size_t sizes[SIZES] = {0, 1, 1000, MIB, SIZE_MAX};
    struct costs costs;
    for (int i = 0; i < COUNTS; i++)
        for (int j = 0; j < SIZES; j++) {
            double g = costs.g[i][j] = machine.g(counts[i], sizes[j], LPF_SYNC_DEFAULT);
            double l = costs.l[i][j] = machine.l(counts[i], sizes[j], LPF_SYNC_DEFAULT);
            if (are_measured ? !(g > 0 && l > 0) : g != 0 || l != 0)
                FAIL("g is %g and l is %g for %u processes and %zu bytes", g, l, counts[i], sizes[j]);
        }
    return costs;
}

CASE(g_and_l_are_0_unless_measured) { read_costs(ctx, false); }
MAIN_CASE(g_and_l_are_0_on_the_root) { read_costs(LPF_ROOT, false); }

//! lpfrun: -probe 0.05
MAIN_CASE(measured_g_and_l_are_positive_on_the_root) { read_costs(LPF_ROOT, true); }

//! lpfrun: -probe 0.05
CASE(measured_g_and_l_are_positive_and_equal_everywhere) {
    struct costs costs = read_costs(ctx, true);
    check_same_everywhere(ctx, &costs, sizeof costs);
}

CASE(p_is_the_size_of_the_job) {
    lpf_machine_t machine;
    OK(lpf_probe(ctx, &machine));
    CHECK_EQ(machine.p, p);
    CHECK_EQ(machine.free_p, 1);
}

CASE(nodes_are_hosts_numbered_by_their_lowest_pids) {
    char hosts[p][256];
    memset(hosts, 0, sizeof hosts);
    CHECK_EQ(gethostname(hosts[s], sizeof hosts[s]), 0);
    lpf_memslot_t slot = GLOBAL_SLOT(ctx, hosts, sizeof hosts);
    for (lpf_pid_t k = 0; k < p; k++)
        PUT(ctx, slot, s * sizeof *hosts, k, slot, s * sizeof *hosts, sizeof *hosts);
    SYNC(ctx);

    lpf_pid_t nodes[p], count = 0;
    for (lpf_pid_t k = 0; k < p; k++) {
        lpf_pid_t first = 0;
        while (strcmp(hosts[first], hosts[k]) != 0) first++;
        OK(lpf_node_of(ctx, k, &nodes[k]));
        CHECK_EQ(nodes[k], first == k ? count++ : nodes[first]);
    }
}

SPMD(ask_alone) {
    lpf_pid_t node = LPF_MAX_P;
    if (s != p - 1) return;
    OK(lpf_node_of(ctx, 0, &node));
    CHECK_EQ(node, 0);
}

CASE(node_of_needs_no_peer) { ask_alone(ctx, s, p, args); }
CASE(nodes_are_numbered_per_context) { OK(lpf_exec(ctx, 1, ask_alone, LPF_NO_ARGS)); }
MAIN_CASE(the_root_is_on_node_0) { ask_alone(LPF_ROOT, 0, 1, LPF_NO_ARGS); }

FAULT_CASE(node_of_a_pid_out_of_range) {
    lpf_pid_t node;
    expect_line("node_of");
    FATAL(lpf_node_of(ctx, p, &node));
}

FAULT_CASE(node_of_into_null) {
    expect_line("node_of");
    FATAL(lpf_node_of(ctx, 0, NULL));
}

static void check_engine_name(lpf_t ctx) {
    const char *name = lpf_engine_name(ctx), *asked = getenv("LPF_ENGINE");
    CHECK(name && asked);
    if (strcmp(name, asked) != 0) FAIL("the engine is %s, not %s", name, asked);
}

CASE(the_engine_is_the_one_asked_for) { check_engine_name(ctx); }
MAIN_CASE(the_root_names_the_engine) { check_engine_name(LPF_ROOT); }

static lpf_pid_t plain_global;

//! on: processes
CASE(processes_have_their_own_globals) {
    plain_global = s;
    SYNC(ctx);
    CHECK_EQ(plain_global, s);
}
