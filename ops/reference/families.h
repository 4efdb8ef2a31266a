/* What the reference kernels share: one function for each family, and access to elements. */
#ifndef RN_OPS_REFERENCE_FAMILIES_H
#define RN_OPS_REFERENCE_FAMILIES_H

#include <string.h>

#include "ops/kernel.h"

typedef rn_status rn_reference_kernel(const rn_kernel_desc *desc, void *const *operands);

rn_reference_kernel rn_reference_map, rn_reference_assemble, rn_reference_reduce,
    rn_reference_arg_reduce, rn_reference_scan, rn_reference_normalize, rn_reference_gather,
    rn_reference_top_k, rn_reference_matmul, rn_reference_conv, rn_reference_pool,
    rn_reference_random, rn_reference_compact, rn_reference_scatter, rn_reference_conv_input_grad,
    rn_reference_conv_filter_grad, rn_reference_pool_grad, rn_reference_suppress,
    rn_reference_resample, rn_reference_fourier, rn_reference_attention, rn_reference_narrow_matmul,
    rn_reference_custom;

/* Applies an opcode other than LOAD, CONST, STORE, CAST and SELECT to operands of `dtype`. The
 * result is not yet rounded or wrapped. Sets *fault only if there is one. */
rn_scalar rn_reference_opcode(rn_opcode opcode, rn_dtype dtype, rn_scalar a, rn_scalar b,
                              rn_fault *fault);
/* Orders two values of a dtype, with NaN above every number: negative, zero or positive. */
int rn_reference_compare(rn_dtype dtype, rn_scalar a, rn_scalar b);
/* Runs the prologue at one position, and gives what the core reads there. */
rn_scalar rn_reference_prologue(const rn_kernel_desc *desc, void *const *operands,
                                int64_t position);
/* Stores one element of the core's result, through the epilogue if there is one. Only a product's
 * can fail. */
rn_status rn_core_store(const rn_kernel_desc *desc, void *const *operands, int64_t position,
                        rn_scalar result);

static inline int64_t rn_view_at(const rn_view *view, int rank, const int64_t *point) {
    int64_t at = view->offset;
    for (int axis = 0; axis < rank; axis++)
        at += point[axis] * view->strides[axis];
    return at;
}

/* Advances `point` in row-major order. Gives false after the last point. */
static inline bool rn_next_point(const rn_shape *shape, int64_t *point) {
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        if (++point[axis] < shape->dims[axis])
            return true;
        point[axis] = 0;
    }
    return false;
}

/* Element `index` of operand `which`; a bool is 0 or 1. */
static inline rn_scalar rn_operand_load(const rn_kernel_desc *desc, void *const *operands,
                                        int which, int64_t index) {
    rn_dtype dtype = desc->operands[which].dtype;
    if (dtype == RN_F32)
        return (rn_scalar){.f = ((const float *)operands[which])[index]};
    if (dtype == RN_BOOL)
        return (rn_scalar){.u = ((const uint8_t *)operands[which])[index] != 0};
    return rn_scalar_load(dtype, operands[which], index);
}

/* Element `index` of the core's input 0, through the prologue if there is one. */
static inline rn_scalar rn_core_load(const rn_kernel_desc *desc, void *const *operands,
                                     int64_t index) {
    return desc->prologue.length ? rn_reference_prologue(desc, operands, index)
                                 : rn_operand_load(desc, operands, 0, index);
}

/* Adds a * b to the sum for one column of a product, after taking off any zero points. */
static inline void rn_multiply_add(const rn_kernel_desc *desc, void *const *operands,
                                   int64_t column, rn_scalar a, rn_scalar b, rn_scalar *sum) {
    if (rn_family_is_integer_product(desc->family)) {
        int64_t at = desc->operands[RN_INTEGER_B_ZERO].count > 1 ? column : 0;
        a.u -= rn_operand_load(desc, operands, RN_INTEGER_A_ZERO, 0).u;
        b.u -= rn_operand_load(desc, operands, RN_INTEGER_B_ZERO, at).u;
    }
    if (rn_dtype_in(desc->operands[1].dtype, RN_FLOATS))
        sum->f += a.f * b.f;
    else
        sum->u += a.u * b.u;
}

static inline void rn_output_store(const rn_kernel_desc *desc, void *const *operands, int output,
                                   int64_t index, rn_scalar value) {
    int which = desc->input_count + output;
    rn_scalar_store(desc->operands[which].dtype, operands[which], index, value);
}

/* Copies `count` elements of an input to the first output, bit for bit. */
static inline void rn_operand_copy(const rn_kernel_desc *desc, void *const *operands, int input,
                                   int64_t from, int64_t to, int64_t count) {
    size_t size = rn_dtype_size(desc->operands[input].dtype);
    memmove((char *)operands[desc->input_count] + (size_t)to * size,
            (const char *)operands[input] + (size_t)from * size, (size_t)count * size);
}

#endif
