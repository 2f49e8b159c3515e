/* gups.rs on MPI. Batches arrive in two areas by turns, which spares the one-sided calls a fence. */

enum { WORDS_PER_PROCESS = 1 << 23 };

static uint64_t *words, random_word, *outgoing_rows, *incoming_rows;
static int row, turn;

static void set_up_table(int batch) {
    row = 1 + batch, random_word = s + 1;
    words = ARRAY(uint64_t, WORDS_PER_PROCESS);
    for (size_t i = 0; i < WORDS_PER_PROCESS; ++i) words[i] = i;
    outgoing_rows = ARRAY(uint64_t, p * row), incoming_rows = receiving_area(2 * p * row);
    for (int t = 0; t < p; ++t) starts[t] = incoming_starts[t] = t * row, places[t] = s * row;
}

static void draw(void) {
    uint64_t *const rows = outgoing_rows, random = random_word;
    for (int t = 0; t < p; ++t) rows[t * row] = 0;
    for (int i = 1; i < row; ++i) {
        random = random * 6364136223846793005u + 1;
        uint64_t *const own = rows + ((random >> 48) * p >> 16) * row;
        own[++own[0]] = random;
    }
    random_word = random;
}

static void exchange_updates(void) {
    turn = is_one_sided ? p * row - turn : 0;
    for (int t = 0; t < p; ++t) counts[t] = t == s ? 0 : 1 + outgoing_rows[t * row];
    if (!is_one_sided) MPI_Alltoall(counts, 1, MPI_INT, incoming_counts, 1, MPI_INT, WORLD);
    exchange(outgoing_rows, incoming_rows, turn);
}

static void apply(void) {
    for (int t = 0; t < p; ++t) {
        const uint64_t *const updates = (t == s ? outgoing_rows : incoming_rows + turn) + t * row, count = updates[0];
        for (size_t i = 1; i <= count; ++i) words[(updates[i] >> 24) % WORDS_PER_PROCESS] ^= updates[i];
    }
}

static double table_digest(void) {
    uint64_t sum = 0;
    for (size_t i = 0; i < WORDS_PER_PROCESS; ++i) sum += words[i];
    return sum >> 32;
}
