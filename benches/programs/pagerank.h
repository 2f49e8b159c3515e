/* The PageRank example's iteration on MPI, on the same generated graph. */

#define DAMPING 0.85

typedef struct { uint32_t target, source; } link_t;

static int all_pages, own_pages, n_links, *degrees, *wanted, own_count;
static link_t *links;
static double *ranks, *scratch, *packed, *halo, sums[2] = {0, INFINITY};

static int by_target(const void *a, const void *b) {
    const link_t *x = a, *y = b;
    return x->target != y->target ? (x->target > y->target) - (x->target < y->target) : (int)(x->source - y->source);
}

/* Keeps the links that lead to this process's pages, and returns for each page whether one starts there. */
static int *generate(int block) {
    int *is_source = ARRAY(int, all_pages);
    degrees = ARRAY(int, block), links = ARRAY(link_t, 5 * (size_t)all_pages);
    for (int page = 0; page < all_pages; ++page) {
        uint32_t targets[10];
        int degree = 0;
        for (int n = 0; n < page % 10; ++n) {
            const double fraction = fmod((10 * page + n) * M_SQRT2, 1);
            int known = 0;
            targets[degree] = fraction * fraction * fraction * all_pages;
            while (targets[known] != targets[degree]) ++known;
            degree += known == degree;
        }
        if (page / block == s) degrees[page % block] = degree;
        for (int n = 0; n < degree; ++n)
            if ((int)targets[n] / block == s) links[n_links++] = (link_t){targets[n] % block, page}, is_source[page] = 1;
    }
    qsort(links, n_links, sizeof *links, by_target);
    return is_source;
}

static void set_up_block(int pages) {
    const int block = (pages + p - 1) / p;
    all_pages = pages, own_pages = pages - s * block < block ? pages - s * block : block;
    int *index = generate(block), *needed = ARRAY(int, pages), n_needed = 0;
    for (int page = 0; page < pages; ++page)
        if (index[page]) index[page] = n_needed, needed[n_needed++] = page % block, ++incoming_counts[page / block];
    for (int i = 0; i < n_links; ++i) links[i].source = index[links[i].source];

    MPI_Alltoall(incoming_counts, 1, MPI_INT, counts, 1, MPI_INT, WORLD);
    for (int t = 1; t < p; ++t)
        starts[t] = starts[t - 1] + counts[t - 1], incoming_starts[t] = incoming_starts[t - 1] + incoming_counts[t - 1];
    MPI_Alltoall(incoming_starts, 1, MPI_INT, places, 1, MPI_INT, WORLD);
    wanted = ARRAY(int, starts[p - 1] + counts[p - 1]), packed = ARRAY(double, starts[p - 1] + counts[p - 1]);
    MPI_Alltoallv(needed, incoming_counts, incoming_starts, MPI_INT, wanted, counts, starts, MPI_INT, WORLD);
    own_count = counts[s], counts[s] = incoming_counts[s] = 0;

    halo = receiving_area(n_needed), ranks = ARRAY(double, block), scratch = ARRAY(double, block);
    for (int page = 0; page < own_pages; ++page) ranks[page] = 1.0 / pages;
    free(index), free(needed);
}

static void share_out(void) {
    double dangling = 0;
    for (int page = 0; page < own_pages; ++page)
        if (degrees[page]) scratch[page] = ranks[page] / degrees[page];
        else dangling += ranks[page];
    sums[0] = dangling;
    for (int t = 0; t < p; ++t) {
        double *const into = t == s ? halo + places[s] : packed + starts[t];
        for (int i = 0, n = t == s ? own_count : counts[t]; i < n; ++i) into[i] = scratch[wanted[starts[t] + i]];
    }
}

/* The reduction also tells that all have read their old halos, which spares the one-sided calls a fence. */
static void exchange_shares(void) {
    MPI_Allreduce(MPI_IN_PLACE, sums, 2, MPI_DOUBLE, MPI_SUM, WORLD);
    exchange(packed, halo, 0);
}

static void take_in(void) {
    const double base = sums[0] / all_pages;
    double change = 0;
    for (int page = 0; page < own_pages; ++page) scratch[page] = base;
    for (int i = 0; i < n_links; ++i) scratch[links[i].target] += halo[links[i].source];
    for (int page = 0; page < own_pages; ++page) {
        const double rank = (1 - DAMPING) / all_pages + DAMPING * scratch[page];
        change += fabs(rank - ranks[page]), ranks[page] = rank;
    }
    sums[1] = change;
}

static double block_digest(void) {
    double sum = 0;
    for (int page = 0; page < own_pages; ++page) sum += ranks[page] * ranks[page];
    return sum;
}
