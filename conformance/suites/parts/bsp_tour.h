/* Uses every call of bsp.h within a section, in whichever form and language the includer has chosen. */
#include "check.h"

#include <bsp.h>

static void tour(void) {
    const bsp_size_t none = (bsp_size_t)-1, word = sizeof(bsp_pid_t);
    bsp_pid_t s = bsp_pid(), p = bsp_nprocs(), cells[3] = {p, p, s}, got[2] = {p, p}, tag, payload;
    bsp_size_t size = word, bytes;
    bsp_nprocs_t messages;
#if LPF_USE_MCBSP_API
    void *at_tag, *at_payload;
#else
    const void *at_tag, *at_payload;
#endif
    double start = bsp_time();
    CHECK(start > 0 && bsp_time() > start);
    bsp_push_reg(cells, sizeof cells);
    bsp_set_tagsize(&size);
    CHECK_EQ(size, 0);
    bsp_sync();

    tag = s;
    bsp_put(NEXT, &tag, cells, 0, word);
    bsp_hpput(PREVIOUS, &s, cells, word, word);
    bsp_get(NEXT, cells, 2 * word, &got[0], word);
    bsp_hpget(PREVIOUS, cells, 2 * word, &got[1], word);
    bsp_put(-1, NULL, NULL, -1, 0), bsp_hpput(-1, NULL, NULL, -1, 0);
    bsp_get(-1, NULL, -1, NULL, 0), bsp_hpget(-1, NULL, -1, NULL, 0);
    bsp_send(NEXT, &tag, &p, word);
    bsp_hpsend(NEXT, &tag, &p, word);
    tag = p;
    bsp_pop_reg(cells);
    bsp_sync();

    CHECK(cells[0] == PREVIOUS && cells[1] == NEXT && got[0] == NEXT && got[1] == PREVIOUS);
    bsp_qsize(&messages, &bytes);
    CHECK(messages == 2 && bytes == 2 * word);
    bsp_get_tag(&size, &tag);
    bsp_move(&payload, word);
    CHECK(size == word && tag == PREVIOUS && payload == p);
    CHECK_EQ(bsp_hpmove(&at_tag, &at_payload), word);
    CHECK(*(const bsp_pid_t *)at_tag == PREVIOUS && *(const bsp_pid_t *)at_payload == p);
    bsp_get_tag(&size, &tag);
    CHECK(size == none && bsp_hpmove(&at_tag, &at_payload) == none);
}
