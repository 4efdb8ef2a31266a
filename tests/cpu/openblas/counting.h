/* What a test sets and reads in the stand-in for OpenBLAS. */
#ifndef RN_TESTS_CPU_OPENBLAS_COUNTING_H
#define RN_TESTS_CPU_OPENBLAS_COUNTING_H

#include <stdatomic.h>

typedef struct counting_state {
    const char *core;
    int parallel; /* 0 for a serial build, 1 for pthreads, 2 for OpenMP */
    atomic_int threads, thread_settings;
    atomic_int most_threads; /* that a product would have run on */
    atomic_int callers, most_callers;
    int microseconds; /* that a product takes at least */
    atomic_long multiply_adds;
} counting_state;

extern counting_state counting;

int omp_get_max_threads(void);

#endif
