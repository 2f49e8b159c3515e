/* Every way in which bsp.h ends the job. Each case costs a launch. */
//! procs: 2
//! on: pthread
//! flags: -lbsplib
#include "check.h"

#include <bsp.h>
#include <limits.h>
#include <signal.h>

static char area[8];
static int number;

static void expect_abort(const char *line) {
    expect_status(128 + SIGABRT);
    expect_line("%s", line);
}

/* Defines a section in which the last process runs `mistake`, with `area` registered and a message queued. */
#define SECTION(name, mistake) \
    static void name(void) { \
        bsp_begin(bsp_nprocs()); \
        bsp_push_reg(area, sizeof area); \
        bsp_send(bsp_pid(), NULL, area, 1); \
        bsp_sync(); \
        if (bsp_pid() == 1) mistake; \
        bsp_sync(); \
        bsp_end(); \
    }
#define RUN(name, line) expect_abort(line), bsp_init(name, 0, NULL), name()

SECTION(with_abort, (printf("so far"), bsp_abort(" %s %d %.1f\n", "text", 7, 0.5)))
//! on: plain
MAIN_CASE(abort) { RUN(with_abort, "so far text 7 0.5"); }

SECTION(with_put_unregistered, bsp_put(0, area, &number, 0, 1))
//! on: plain
MAIN_CASE(put_unregistered) {
    RUN(with_put_unregistered, "process 1: bsp_put: the address is not registered");
}

SECTION(with_hpput_null, bsp_hpput(0, NULL, area, 0, 1))
MAIN_CASE(hpput_null) { RUN(with_hpput_null, "bsp_hpput: a pointer is NULL"); }

SECTION(with_get_no_such_pid, bsp_get(2, area, 0, area, 1))
MAIN_CASE(get_no_such_pid) { RUN(with_get_no_such_pid, "bsp_get: the pid is out of range"); }

SECTION(with_hpget_out_of_range, bsp_hpget(0, area, 8, area, 1))
MAIN_CASE(hpget_out_of_range) { RUN(with_hpget_out_of_range, "bsp_hpget: the range passes"); }

SECTION(with_pop_unregistered, bsp_pop_reg(&number))
MAIN_CASE(pop_unregistered) { RUN(with_pop_unregistered, "bsp_pop_reg: the address is not registered"); }

SECTION(with_move_twice, (bsp_move(NULL, 0), bsp_move(NULL, 0)))
MAIN_CASE(move_twice) { RUN(with_move_twice, "bsp_move: the message queue is empty"); }

SECTION(with_push_mismatch, bsp_push_reg(NULL, 0))
MAIN_CASE(push_mismatch) { RUN(with_push_mismatch, "bsp_sync: .* pushed different"); }

SECTION(with_pop_mismatch, bsp_pop_reg(area))
MAIN_CASE(pop_mismatch) { RUN(with_pop_mismatch, "bsp_sync: .* popped different"); }

SECTION(with_tag_mismatch, bsp_set_tagsize(&(int){4}))
MAIN_CASE(tag_mismatch) { RUN(with_tag_mismatch, "bsp_sync: .* different tag sizes"); }

SECTION(with_extra_sync, bsp_sync())
//! on: plain
MAIN_CASE(extra_sync) { RUN(with_extra_sync, "bsp_(sync|end): one process ended"); }

SECTION(with_negative_pid, bsp_put(-1, area, area, 0, 1))
MAIN_CASE(negative_pid) { RUN(with_negative_pid, "bsp_put: the pid is negative: -1"); }

SECTION(with_negative_offset, bsp_get(0, area, -2, area, 1))
MAIN_CASE(negative_offset) { RUN(with_negative_offset, "bsp_get: the offset is negative: -2"); }

SECTION(with_negative_length, bsp_hpput(0, area, area, 0, -3))
MAIN_CASE(negative_length) { RUN(with_negative_length, "bsp_hpput: the size is negative: -3"); }

SECTION(with_negative_area, bsp_push_reg(area, -1))
MAIN_CASE(negative_area) { RUN(with_negative_area, "bsp_push_reg: the size is negative"); }

SECTION(with_negative_payload, bsp_send(0, NULL, area, -1))
MAIN_CASE(negative_payload) { RUN(with_negative_payload, "bsp_send: the size is negative"); }

SECTION(with_negative_receiver, bsp_hpsend(-1, NULL, NULL, 0))
MAIN_CASE(negative_receiver) { RUN(with_negative_receiver, "bsp_hpsend: the pid is negative"); }

SECTION(with_negative_tag_size, bsp_set_tagsize(&(int){-1}))
MAIN_CASE(negative_tag_size) { RUN(with_negative_tag_size, "bsp_set_tagsize: the size is negative"); }

SECTION(with_negative_room, bsp_move(area, -1))
MAIN_CASE(negative_room) { RUN(with_negative_room, "bsp_move: the size is negative"); }

SECTION(with_second_begin, bsplibstd_spawn(1))
MAIN_CASE(second_begin) { RUN(with_second_begin, "bsp_begin: a section has begun already"); }

static void with_a_huge_tag(void) {
    bsp_begin(1);
    mcbsp_set_tagsize(&(size_t){(size_t)INT_MAX + 1});
    bsp_sync();
    bsp_set_tagsize(&number);
    bsp_end();
}
MAIN_CASE(result_too_large) { RUN(with_a_huge_tag, "bsp_set_tagsize: the tag size is too large"); }

static void with_no_process(void) {
    bsp_begin(0);
    bsp_end();
}
MAIN_CASE(begin_0) { RUN(with_no_process, "bsp_begin: a section needs at least one"); }

MAIN_CASE(init_null) { expect_abort("bsp_init: the function is NULL"), bsp_init(NULL, 0, NULL); }
MAIN_CASE(end_without_begin) { expect_abort("bsp_end: there is no bsp_begin"), bsplibstd_end(); }
MAIN_CASE(abort_outside) { expect_abort("^no input$"), bsp_abort("no input\n"); }

#define OUTSIDE(call, arguments) expect_abort(#call ": not between bsp_begin and bsp_end"), (void)call arguments
MAIN_CASE(pid_outside) { OUTSIDE(bsp_pid, ()); }
MAIN_CASE(time_outside) { OUTSIDE(bsp_time, ()); }
MAIN_CASE(sync_outside) { OUTSIDE(bsp_sync, ()); }
MAIN_CASE(push_reg_outside) { OUTSIDE(bsp_push_reg, (area, 1)); }
MAIN_CASE(pop_reg_outside) { OUTSIDE(bsp_pop_reg, (area)); }
MAIN_CASE(put_outside) { OUTSIDE(bsp_put, (0, area, area, 0, 0)); }
MAIN_CASE(get_outside) { OUTSIDE(bsp_get, (0, area, 0, area, 0)); }
MAIN_CASE(send_outside) { OUTSIDE(bsp_send, (0, NULL, NULL, 0)); }
MAIN_CASE(set_tagsize_outside) { OUTSIDE(bsp_set_tagsize, (&number)); }
MAIN_CASE(qsize_outside) { OUTSIDE(bsp_qsize, (NULL, NULL)); }
MAIN_CASE(get_tag_outside) { OUTSIDE(bsp_get_tag, (NULL, NULL)); }
MAIN_CASE(move_outside) { OUTSIDE(bsp_move, (NULL, 0)); }
MAIN_CASE(hpmove_outside) { OUTSIDE(bsp_hpmove, (NULL, NULL)); }
