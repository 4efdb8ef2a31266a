/* Strided arrays of floats in device memory, as cuBLAS and cuDNN read and write them. */
#ifndef RN_TESTS_DOUBLES_MACHINE_ARRAY_H
#define RN_TESTS_DOUBLES_MACHINE_ARRAY_H

#include "tests/doubles/machine/call.h"

/* DBL_TF32 is only ever a precision, and never the type of an array. */
typedef enum dbl_type { DBL_F16, DBL_BF16, DBL_TF32, DBL_F32, DBL_F64 } dbl_type;

typedef struct dbl_array {
    const char *name;
    const void *data;
    dbl_type type;
    int64_t dims[4], strides[4];
} dbl_array;

size_t dbl_type_size(dbl_type type);
/* The largest finite value of that type. */
double dbl_type_max(dbl_type type);
/* The nearest value of that type, ties to even. */
double dbl_round(dbl_type type, double value);
double dbl_read_element(dbl_type type, const void *at);
/* The value must be one that the type has. */
void dbl_write_element(dbl_type type, void *at, double value);
/* Reads alpha or beta from host memory. */
double dbl_scalar(dbl_type type, const void *host);

size_t dbl_array_count(const dbl_array *array);
/* The distance from its first byte to the end of its last element. */
size_t dbl_array_bytes(const dbl_array *array);
/* Checks that the array is aligned, and lies within one allocation of the current context. */
void dbl_array_check(const dbl_array *array, size_t alignment);
/* Checks that the output overlaps neither itself nor the input. */
void dbl_array_check_apart(const dbl_array *output, const dbl_array *input);

/* Loads the elements for queued work, rounded to `precision`, into a dense row-major array that the
 * caller frees. */
double *dbl_array_load(const dbl_array *array, dbl_type precision);
/* For queued work, stores alpha * values + beta * array, which it reads only if beta is not 0. The
 * result is off by one if WRONG names the library. */
void dbl_array_blend(const dbl_array *array, double alpha, const double *values, double beta,
                     const char *library);

/* Checks that a library's workspace is device memory, and does not overlap the operand. */
void dbl_workspace_check(dbl_range workspace, const dbl_array *operand);
/* For queued work, marks the first `used` bytes as unwritten, since the library overwrites them. */
void dbl_workspace_use(dbl_range workspace, size_t used);

/* Adds factor * terms to the sums, and rounds each as an accumulator of that type would. */
void dbl_accumulate(dbl_type type, double *sums, double factor, const double *terms, int64_t count);

#endif
