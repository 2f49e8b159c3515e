/* BSPlib's tagged messages. */
//! flags: -llpf_hl
//! debug: true
#include "parts/bsplib.h"

CASE(the_tag_size_changes_at_the_sync) {
    IN_BOTH_MODES {
        char tag[5] = "....";
        CHECK_EQ(bsplib_set_tagsize(b, 9 + s), 0);
        CHECK_EQ(bsplib_set_tagsize(b, 2), 0);
        BSP(bsplib_send(b, NEXT, "abcd", NULL, 0));
        STEP();
        BSP(bsplib_get_tag(b, NULL, tag));
        CHECK(strcmp(tag, "....") == 0);
        CHECK_EQ(bsplib_set_tagsize(b, 4), 2);
        BSP(bsplib_send(b, NEXT, "abcd", NULL, 0));
        STEP();
        BSP(bsplib_get_tag(b, NULL, tag));
        CHECK(strcmp(tag, "ab..") == 0);
    }
}

CASE(the_checks_of_a_send_come_in_order) {
    IN_BOTH_MODES {
        bsplib_set_tagsize(b, 1);
        REFUSED(bsplib_send(b, p, NULL, NULL, 0), PID_OUT_OF_RANGE);
        STEP();
        bsplib_err_t (*const calls[])(bsplib_t, lpf_pid_t, const void *, const void *, size_t) = {
            bsplib_send, bsplib_hpsend};
        for (size_t i = 0; i < COUNT(calls); i++) {
            REFUSED(calls[i](b, p, NULL, "", 1), NULL_POINTER);
            REFUSED(calls[i](b, p, "", NULL, 1), NULL_POINTER);
            REFUSED(calls[i](b, p, "", "", 1), PID_OUT_OF_RANGE);
            REFUSED(calls[i](b, s, "", "", SIZE_MAX), OUT_OF_MEMORY);
        }
        STEP();
        CHECK_QUEUE(0, 0);
    }
}

CASE(an_empty_queue) {
    IN_BOTH_MODES {
        size_t status = 0;
        const void *tag, *payload;
        BSP(bsplib_qsize(b, NULL, NULL));
        BSP(bsplib_get_tag(b, &status, NULL));
        CHECK(status == SIZE_MAX && bsplib_hpmove(b, &tag, &payload) == SIZE_MAX);
        REFUSED(bsplib_move(b, NULL, 1), EMPTY_MESSAGE_QUEUE);
    }
}

CASE(a_sync_replaces_the_queue) {
    IN_BOTH_MODES {
        BSP(bsplib_send(b, s, NULL, "old", 3));
        CHECK_QUEUE(0, 0);
        STEP();
        BSP(bsplib_send(b, s, NULL, NULL, 0));
        BSP(bsplib_hpsend(b, s, NULL, "x", 1));
        CHECK_QUEUE(1, 3);
        STEP();
        CHECK_QUEUE(2, 1);
        STEP();
        CHECK_QUEUE(0, 0);
    }
}

CASE(move_copies_what_fits) {
    IN_BOTH_MODES {
        char text[] = "abcd", buffer[] = "......";
        const void *tag = text, *payload;
        for (int i = 0; i < 4; i++) BSP(bsplib_send(b, NEXT, NULL, text, 4));
        text[0] = '!';
        STEP();
        REFUSED(bsplib_move(b, NULL, 1), NULL_POINTER);
        BSP(bsplib_move(b, NULL, 0));
        CHECK_QUEUE(3, 12);
        BSP(bsplib_move(b, buffer, 2));
        CHECK(strcmp(buffer, "ab....") == 0);
        BSP(bsplib_move(b, buffer, SIZE_MAX));
        CHECK(strcmp(buffer, "abcd..") == 0);
        CHECK_EQ(bsplib_hpmove(b, &tag, &payload), 4);
        CHECK(!tag && memcmp(payload, "abcd", 4) == 0);
        CHECK_QUEUE(0, 0);
    }
}

CASE(gets_do_not_count_as_message_bytes) {
    IN_BOTH_MODES {
        lpf_pid_t got;
        PUSH(p);
        STEP();
        BSP(bsplib_get(b, NEXT, &p, 0, &got, sizeof got));
        BSP(bsplib_send(b, NEXT, NULL, "abc", 3));
        STEP();
        CHECK_QUEUE(1, 3);
    }
}

/* The strictest alignment of any type of this size. */
static size_t alignment_for(size_t size) { return size ? (size | 16) & -(size | 16) : 1; }

CASE(messages_to_all_keep_their_bounds_and_are_aligned) {
    enum { SIZES = 50 };
    IN_SAFE_MODE for (size_t tag_size = 0; tag_size <= 33; tag_size++) {
        char tag[33], *payload = filled(SIZES, pattern(0));
        size_t seen[SIZES] = {0};
        bsplib_set_tagsize(b, tag_size);
        STEP();
        for (size_t size = 0; size < SIZES; size++) {
            fill(tag, tag_size, pattern(size));
            for (lpf_pid_t pid = 0; pid < p; pid++)
                BSP((s + pid) % 2 ? bsplib_send(b, pid, tag, payload, size)
                                  : bsplib_hpsend(b, pid, tag, payload, size));
        }
        STEP();
        free(payload);
        CHECK_QUEUE(p * SIZES, p * SIZES * (SIZES - 1) / 2);
        const void *at_tag, *at_payload;
        for (size_t size; (size = bsplib_hpmove(b, &at_tag, &at_payload)) != SIZE_MAX; seen[size]++) {
            CHECK(size < SIZES);
            CHECK_PATTERN(at_tag, tag_size, pattern(size));
            CHECK_PATTERN(at_payload, size, pattern(0));
            CHECK_EQ((uintptr_t)at_tag % alignment_for(tag_size), 0);
            CHECK_EQ((uintptr_t)at_payload % alignment_for(size), 0);
            CHECK(size == 0 || (uintptr_t)at_payload % 8 == 0);
        }
        for (size_t size = 0; size < SIZES; size++) CHECK_EQ(seen[size], p);
    }
}

CASE(a_received_payload_can_be_sent_on_without_a_copy) {
    IN_BOTH_MODES {
        size_t size = scaled(MIB, 64 * KIB);
        char *own = filled(size, pattern(s));
        const void *tag, *payload = own;
        for (lpf_pid_t hops = 1; hops <= 3; hops++) {
            BSP(bsplib_hpsend(b, PREVIOUS, NULL, payload, size));
            STEP();
            CHECK_EQ(bsplib_hpmove(b, &tag, &payload), size);
            CHECK_PATTERN(payload, size, pattern((s + hops) % p));
        }
        free(own);
    }
}
