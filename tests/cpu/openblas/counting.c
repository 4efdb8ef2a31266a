/* A stand-in for OpenBLAS that counts its work. SUFFIXED makes it a build with 64-bit integers. */
#define _DEFAULT_SOURCE /* usleep */
#include "counting.h"

#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#ifdef SUFFIXED
typedef int64_t integer;
#define NAME(function) function##64_
#else
typedef int32_t integer;
#define NAME(function) function
#endif

enum { ROW_MAJOR = 101, TRANSPOSE = 112 };

counting_state counting;

const char *NAME(openblas_get_config)(void) {
    return "OpenBLAS 9.8.7 DYNAMIC_ARCH MAX_THREADS=24";
}
const char *NAME(openblas_get_corename)(void) {
    return counting.core;
}
int NAME(openblas_get_parallel)(void) {
    return counting.parallel;
}

void NAME(openblas_set_num_threads)(int threads) {
    counting.threads = threads;
    counting.thread_settings++;
}

int NAME(openblas_get_num_threads)(void) {
    return counting.threads;
}

static _Thread_local int team = 8;

int omp_get_max_threads(void) {
    return team;
}

void omp_set_num_threads(int threads) {
    team = threads;
}

static void raise_to(atomic_int *most, int value) {
    for (int seen = *most; seen < value && !atomic_compare_exchange_weak(most, &seen, value);)
        continue;
}

static void note_call(void) {
    const int threads[] = {1, counting.threads, team};
    raise_to(&counting.most_threads, threads[counting.parallel]);
    raise_to(&counting.most_callers, ++counting.callers);
    if (counting.microseconds)
        usleep((unsigned)counting.microseconds);
    counting.callers--;
}

#define GEMM(name, real)                                                                          \
    void name(int order, int a_form, int b_form, integer m, integer n, integer k, real alpha,     \
              const real *a, integer lda, const real *b, integer ldb, real beta, real *c,         \
              integer ldc) {                                                                      \
        int ta = a_form == TRANSPOSE, tb = b_form == TRANSPOSE;                                   \
        if (order != ROW_MAJOR || lda < (ta ? m : k) || ldb < (tb ? k : n) || ldc < n)            \
            abort();                                                                              \
        note_call();                                                                              \
        counting.multiply_adds += (long)m * n * k;                                                \
        for (integer i = 0; i < m; i++)                                                           \
            for (integer j = 0; j < n; j++) {                                                     \
                double sum = 0;                                                                   \
                for (integer l = 0; l < k; l++)                                                   \
                    sum += a[ta ? l * lda + i : i * lda + l] * b[tb ? j * ldb + l : l * ldb + j]; \
                c[i * ldc + j] = (real)(alpha * sum + (beta ? beta * c[i * ldc + j] : 0));        \
            }                                                                                     \
    }

GEMM(NAME(cblas_sgemm), float)
GEMM(NAME(cblas_dgemm), double)
