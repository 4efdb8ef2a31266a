/* Kernel descriptors with their data, and the check of any device against the reference kernels. */
#ifndef RN_TESTS_SUPPORT_KERNEL_CASE_H
#define RN_TESTS_SUPPORT_KERNEL_CASE_H

#include "devices/device.h"

enum { CASE_MAX_OPERANDS = RN_MAX_MAP_INPUTS + RN_MAX_OUTPUTS, CASE_MAX_PIECES = 4 };

/* The families before this one have kernels besides the reference, and so have seeded cases. */
#define CASE_FAMILY_COUNT RN_SUPPRESS

/* `desc` points into the struct, which therefore stays where it is. */
typedef struct kernel_case {
    rn_kernel_desc desc;
    rn_operand operands[CASE_MAX_OPERANDS];
    rn_instr code[RN_MAX_CODE], prologue[RN_MAX_CODE];
    rn_view views[RN_MAX_MAP_INPUTS];
    rn_piece pieces[CASE_MAX_PIECES];
    void *inputs[RN_MAX_MAP_INPUTS]; /* in host memory */
    uint32_t constants;              /* bit i: input i is prepared as a constant */
    bool is_aligned;                 /* otherwise most operands are aligned only for their dtype */
    bool in_place;                   /* the output is the memory of input 0 */
    /* A float may be off by ulps * epsilon * (|expected| + magnitude), and with no ulps must be
     * equal. `magnitude` allows for the cancellation in a sum. */
    double ulps, magnitude;
    uint64_t seed, random;
    /* In place of the device's prepare and of rn_reference_run, unless they are NULL. */
    rn_status (*prepare)(rn_device *device, const rn_kernel_desc *desc,
                         rn_constant *const *constants, rn_kernel **out);
    rn_status (*reference)(const rn_kernel_desc *desc, void *const *operands);
} kernel_case;

/* What an input holds. */
typedef enum case_values {
    VALUES_ANY,      /* with NaNs, infinities, zeros, subnormals and the extreme integers */
    VALUES_UNIT,     /* floats in [-1, 1] */
    VALUES_NEAR_ONE, /* floats whose long products stay in range */
    VALUES_COARSE,   /* a few small numbers: they tie often, and their sums of products are exact */
    VALUES_GAPPED    /* the same with a rare NaN or infinity */
} case_values;

/* A seeded case whose operands have up to about `size` elements. */
void case_random(kernel_case *c, rn_family family, uint64_t seed, int64_t size);
void case_release(kernel_case *c);

/* For building a case by hand: begin, then add all the inputs, then the outputs. */
void case_begin(kernel_case *c, rn_family family, uint64_t seed);
/* These two return the number of the input, and of the register. */
int case_add_input(kernel_case *c, rn_dtype dtype, int64_t count, case_values values);
int case_add_instr(kernel_case *c, rn_instr instr);
void case_add_output(kernel_case *c, rn_dtype dtype, int64_t count);

/* The parts of case_random. */
int64_t case_between(kernel_case *c, int64_t low, int64_t high);
bool case_one_in(kernel_case *c, int64_t chances);
/* f32 half of the time, if the set has it. */
rn_dtype case_dtype(kernel_case *c, unsigned set);
/* From 1 to `most`, small numbers as likely as large. */
int64_t case_extent(kernel_case *c, int64_t most);
rn_shape case_shape(kernel_case *c, int rank, int64_t size);
/* Adds an input that is read at each point of `shape`, through a random view. */
int case_add_viewed_input(kernel_case *c, rn_dtype dtype, const rn_shape *shape, rn_view *out_view);
void case_random_map(kernel_case *c, int64_t size);
/* Gives a product of [rows, columns] an epilogue and the inputs for it. */
void case_random_epilogue(kernel_case *c, int64_t rows, int64_t columns);

/* These give a gradient the operands for its `image`. A maximum's images hold `values`. */
void case_add_conv_grad(kernel_case *c, rn_dtype dtype, case_values values);
void case_add_pool_grad(kernel_case *c, rn_dtype dtype, case_values values);

rn_status case_prepare(rn_device *device, const kernel_case *c, rn_constant *const *constants,
                       rn_kernel **out);

/* What the device made of a case. */
typedef struct case_result {
    bool supported;
    char kernel[64];       /* its name */
    rn_fingerprint output; /* of every byte written */
} case_result;

/* Fails the test unless the device refuses the case, or gives the reference's results or its fault
 * on two launches, and writes nowhere but in its outputs and scratch. */
case_result check_case(rn_device *device, const kernel_case *c);
/* Checks the cases of seeds 1 to `count`, and returns how many of them the device supports. */
int check_random_cases(rn_device *device, rn_family family, int count, int64_t size);

#endif
