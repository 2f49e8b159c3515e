/* LU decomposition with partial pivoting of an n by n matrix, on bsp.h. Row i lives on process i mod p.
 *
 *     bsprun -n 4 ./lu [n] */
#include <bsp.h>
#include <float.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

/* BSPlib counts bytes in an int, and one process may hold the whole matrix. */
#define LARGEST 16000
#define WORD ((int)sizeof(double))

/* Only process 0 runs main, so only there do these mean anything. */
static int order;
static double residual;

static void *allocate(size_t count, size_t size) {
    void *memory = calloc(count, size);
    if (!memory) bsp_abort("process %d is out of memory\n", bsp_pid());
    return memory;
}

/* A pseudo-random entry between -1 and 1, which any process can compute. */
static double entry(int i, int j) {
    uint64_t bits = ((uint64_t)i << 32 | (uint64_t)j) * 0x9e3779b97f4a7c15u + 1;
    bits = (bits ^ bits >> 32) * 0xd6e8feb86659fd93u;
    return ldexp((double)((bits ^ bits >> 32) >> 11), -52) - 1;
}

/* The caller's first row from row k on. */
static int first_row(int k) { return k + (bsp_pid() - k % bsp_nprocs() + bsp_nprocs()) % bsp_nprocs(); }

/* The row from k on with the largest entry in column k. Each process sends its best, tagged with the row. */
static int find_pivot(int n, int k, const double *a) {
    int p = bsp_nprocs(), pivot = k, row, status;
    double largest = -1, value;
    for (int i = first_row(k); i < n; i += p)
        if (fabs(a[i / p * n + k]) > largest) largest = fabs(a[i / p * n + k]), pivot = i;
    for (int t = 0; t < p; t++) bsp_send(t, &pivot, &largest, WORD);
    bsp_sync();

    for (bsp_get_tag(&status, &row); status != -1; bsp_get_tag(&status, &row)) {
        bsp_move(&value, WORD);
        if (value > largest || (value == largest && row < pivot)) largest = value, pivot = row;
    }
    if (largest == 0) bsp_abort("the matrix is singular\n");
    return pivot;
}

/* Overwrites the registered `a` with L and U. Row i of their product is row origin[i] of the matrix. */
static void decompose(int n, double *a, int *origin) {
    int s = bsp_pid(), p = bsp_nprocs();
    double *top = allocate(n, sizeof *top);
    for (int k = 0; k < n; k++) {
        int r = find_pivot(n, k, a), swapped = origin[r];
        origin[r] = origin[k], origin[k] = swapped;

        /* Gets read before anything is written, so one superstep swaps two rows and spreads one of them. */
        bsp_get(r % p, a, (r / p * n + k) * WORD, &top[k], (n - k) * WORD);
        if (s == k % p) bsp_put(r % p, &a[k / p * n], a, r / p * n * WORD, n * WORD);
        if (s == r % p) bsp_put(k % p, &a[r / p * n], a, k / p * n * WORD, n * WORD);
        bsp_sync();

        for (int i = first_row(k + 1); i < n; i += p) {
            double *row = &a[i / p * n], factor = row[k] /= top[k];
            for (int j = k + 1; j < n; j++) row[j] -= factor * top[j];
        }
    }
    free(top);
}

/* The largest difference between L(Ux) and the permuted Ax in the caller's rows, where x[j] is cos(j). */
static double check(int n, const double *a, const int *origin) {
    int s = bsp_pid(), p = bsp_nprocs();
    double *ux = allocate(n, sizeof *ux), worst = 0;
    bsp_push_reg(ux, n * WORD);
    bsp_sync();

    for (int i = s; i < n; i += p) {
        double sum = 0;
        for (int j = i; j < n; j++) sum += a[i / p * n + j] * cos(j);
        for (int t = 0; t < p; t++) bsp_put(t, &sum, ux, i * WORD, WORD);
    }
    bsp_pop_reg(ux);
    bsp_sync();

    for (int i = s; i < n; i += p) {
        double difference = ux[i];
        for (int j = 0; j < i; j++) difference += a[i / p * n + j] * ux[j];
        for (int j = 0; j < n; j++) difference -= entry(origin[i], j) * cos(j);
        worst = isnan(difference) ? INFINITY : fmax(worst, fabs(difference));
    }
    free(ux);
    return worst;
}

static void spmd(void) {
    bsp_begin(bsp_nprocs());
    int s = bsp_pid(), p = bsp_nprocs(), n = order, tag_size = sizeof n;
    bsp_push_reg(&n, sizeof n);
    bsp_set_tagsize(&tag_size);
    bsp_sync();
    bsp_get(0, &n, 0, &n, sizeof n);
    bsp_pop_reg(&n);
    bsp_sync();

    int cells = (n + p - 1) / p * n, *origin = allocate(n, sizeof *origin);
    double *a = allocate(cells, sizeof *a);
    for (int i = 0; i < n; i++) origin[i] = i;
    for (int i = s; i < n; i += p)
        for (int j = 0; j < n; j++) a[i / p * n + j] = entry(i, j);
    bsp_push_reg(a, cells * WORD);
    bsp_sync();

    decompose(n, a, origin);
    double worst = check(n, a, origin);
    bsp_send(0, &s, &worst, WORD);
    bsp_pop_reg(a);
    bsp_sync();

    for (int t = 0; s == 0 && t < p; t++) {
        bsp_move(&worst, WORD);
        residual = fmax(residual, worst);
    }
    free(a);
    free(origin);
    bsp_end();
}

int main(int argc, char **argv) {
    bsp_init(spmd, argc, argv);
    char *rest = "";
    long n = argc > 1 ? strtol(argv[1], &rest, 10) : 500;
    if (argc > 2 || *rest || n < 1 || n > LARGEST) {
        fprintf(stderr, "usage: %s [n], with n from 1 to %d\n", argv[0], LARGEST);
        return 2;
    }

    order = (int)n;
    spmd();

    int is_right = residual <= 10.0 * n * n * DBL_EPSILON;
    printf("the residual is %.1e, so the decomposition is %s\n", residual, is_right ? "right" : "wrong");
    return !is_right;
}
