/* The main of every suite: runs the cases that its arguments name. */
#include "check.h"

static struct test_case *cases;

void enrol(struct test_case *entry) {
    entry->next = cases;
    cases = entry;
}

static const struct test_case *find(const char *name) {
    for (const struct test_case *entry = cases; entry; entry = entry->next)
        if (strcmp(entry->name, name) == 0) return entry;
    FAIL("there is no case %s", name);
}

static void run(const struct test_case *entry) {
    if (entry->in_main) {
        lpf_machine_t machine;
        OK(lpf_probe(LPF_ROOT, &machine));
        entry->in_main(machine.p);
    } else if (entry->faults) {
        FATAL(lpf_exec(LPF_ROOT, LPF_MAX_P, entry->section, LPF_NO_ARGS));
        CHECK(lpf_last_error(LPF_ROOT));
        OK(lpf_exec(LPF_ROOT, LPF_MAX_P, check_ring, LPF_NO_ARGS));
    } else {
        OK(lpf_exec(LPF_ROOT, LPF_MAX_P, entry->section, LPF_NO_ARGS));
    }
}

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        if (argv[i][0] == '-') continue;
        tell_harness("begin", argv[i]);
        run(find(argv[i]));
        fflush(stdout);
        tell_harness("end", argv[i]);
    }
    return 0;
}
