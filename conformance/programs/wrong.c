/* A suite whose every case is wrong in its own way. harness/selftest.rs checks that each is found out. */
//! procs: 2
//! on: plain
#include "check.h"

#include <signal.h>
#include <unistd.h>

CASE(failed_check) { CHECK_EQ(s, 0); }

CASE(failed_check_with_the_expected_status) {
    expect_status(128 + SIGABRT);
    CHECK_EQ(s, 0);
}

CASE(crash) {
    if (s == 1) raise(SIGSEGV);
}

//! on: pthread
//! timeout: 1
CASE(hang) {
    while (s == 1) pause();
}

CASE(stray_output) {
    if (s == 1) fputs("stray\n", stderr);
}

CASE(missing_line) { expect_line("absent"); }

CASE(surplus_line) {
    expect_line_count(1);
    fputs("twice\n", stderr);
}

MAIN_CASE(missing_end) { expect_status(6); }

MAIN_CASE(early_success) { exit(0); }

FAULT_CASE(missing_fault) {}

MAIN_CASE(other_status) {
    expect_status(6);
    exit(7);
}

//! on: pthread-valgrind shm-valgrind
CASE(leak) {
    for (int i = 0; i < 10 && s == 1; i++) filled(100, 0);
}
