/* What fourier.c asks of its inner loop. */
#ifndef RN_DEVICES_CPU_REDUCTION_FOURIER_H
#define RN_DEVICES_CPU_REDUCTION_FOURIER_H

#include <stdint.h>

/* A point is a line of real parts and then one of imaginary parts, with a lane for each signal. */
enum { RN_CPU_FOURIER_LINE_BYTES = 32 };

/* One pass over `length` points, after passes whose radices multiply to `done`. With m for
 * length / radix, w for the first root, and j = p * done + q for q below `done`:
 *
 *   out[(p * radix + u) * done + q] = sum over t of x[j + t * m] * w^(u * (t * m + p * done)) */
typedef struct rn_cpu_fourier_pass {
    const void *roots;
    int64_t length;
    int sign;
    int64_t radix, done;
} rn_cpu_fourier_pass;

#endif
