/* A stand-in for OpenBLAS that counts its work. SUFFIXED makes it a build with 64-bit integers. */
#include "counting.h"

#include <stdint.h>
#include <stdlib.h>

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
    return "OpenBLAS 9.8.7 DYNAMIC_ARCH";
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

#define GEMM(name, real)                                                                          \
    void name(int order, int a_form, int b_form, integer m, integer n, integer k, real alpha,     \
              const real *a, integer lda, const real *b, integer ldb, real beta, real *c,         \
              integer ldc) {                                                                      \
        int ta = a_form == TRANSPOSE, tb = b_form == TRANSPOSE;                                   \
        if (order != ROW_MAJOR || lda < (ta ? m : k) || ldb < (tb ? k : n) || ldc < n)            \
            abort();                                                                              \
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
