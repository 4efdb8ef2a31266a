/* The pieces that a kernel case is built from: operands, values, shapes and views. */
#include "tests/support/kernel_case.h"

#include <math.h>
#include <stdlib.h>

#include "ops/view.h"
#include "tests/support/check.h"

void case_begin(kernel_case *c, rn_family family, uint64_t seed) {
    *c = (kernel_case){.seed = seed, .random = seed * CASE_FAMILY_COUNT + family};
    c->desc = (rn_kernel_desc){.family = family,
                               .operands = c->operands,
                               .code = c->code,
                               .views = c->views,
                               .pieces = c->pieces};
}

void case_release(kernel_case *c) {
    for (int i = 0; i < c->desc.input_count; i++)
        free(c->inputs[i]);
}

int64_t case_between(kernel_case *c, int64_t low, int64_t high) {
    return random_between(&c->random, low, high);
}

bool case_one_in(kernel_case *c, int64_t chances) {
    return case_between(c, 1, chances) == 1;
}

rn_dtype case_dtype(kernel_case *c, unsigned set) {
    rn_dtype dtype = case_one_in(c, 2) ? RN_F32 : RN_NO_DTYPE;
    while (!rn_dtype_in(dtype, set))
        dtype = (rn_dtype)case_between(c, RN_F16, RN_BOOL);
    return dtype;
}

int64_t case_extent(kernel_case *c, int64_t most) {
    if (most <= 1)
        return 1;
    int64_t extent = (int64_t)exp(random_real(&c->random, 0, log((double)most + 1)));
    return RN_MIN(extent, most);
}

rn_shape case_shape(kernel_case *c, int rank, int64_t size) {
    rn_shape shape = {.rank = rank};
    int64_t first = case_between(c, 0, RN_MAX_RANK);
    for (int i = 0; i < rank; i++) {
        bool takes_the_rest = i == rank - 1 && size > 1 && !case_one_in(c, 3);
        int64_t extent = takes_the_rest ? case_between(c, size / 2, size) : case_extent(c, size);
        shape.dims[(first + i) % rank] = extent;
        size /= extent;
    }
    return shape;
}

static double random_float(kernel_case *c, case_values values, int64_t count) {
    static const double edges[] = {NAN,  INFINITY, -INFINITY, 0,    -0.0,   1,     -1,  0.5,
                                   -2.5, 1e-40,    -3e-7,     3e38, -100.5, 255.5, 3e9, -1e19};
    switch (values) {
    case VALUES_ANY:
        if (case_one_in(c, 8))
            return edges[case_between(c, 0, RN_COUNT(edges) - 1)];
        return random_real(&c->random, -4, 4);
    case VALUES_UNIT:
        return random_real(&c->random, -1, 1);
    case VALUES_NEAR_ONE:
        return 1 + random_real(&c->random, -1, 1) / sqrt((double)count + 1);
    default:
        if (values == VALUES_GAPPED && case_one_in(c, 8 + count / 4))
            return edges[case_between(c, 0, 4)];
        return (double)case_between(c, -8, 8) / 4;
    }
}

static uint64_t random_integer(kernel_case *c, case_values values, size_t size) {
    if (values == VALUES_NEAR_ONE)
        return random_bits(&c->random) | 1;
    if (values == VALUES_COARSE || !case_one_in(c, 4))
        return (uint64_t)case_between(c, -3, 9);
    if (case_one_in(c, 2))
        return random_bits(&c->random);
    return (UINT64_C(1) << (8 * size - 1)) - case_one_in(c, 2);
}

int case_add_input(kernel_case *c, rn_dtype dtype, int64_t count, case_values values) {
    size_t size = rn_dtype_size(dtype);
    void *data = malloc((size_t)count * size);
    require(data);
    for (int64_t i = 0; i < count; i++) {
        if (dtype == RN_BOOL)
            ((uint8_t *)data)[i] = (uint8_t)(case_between(c, 0, 3) / 2 * (i | 2));
        else if (rn_dtype_in(dtype, RN_FLOATS))
            rn_scalar_store(dtype, data, i, (rn_scalar){.f = random_float(c, values, count)});
        else
            rn_scalar_store(dtype, data, i, (rn_scalar){.u = random_integer(c, values, size)});
    }
    int input = c->desc.input_count++;
    c->operands[input] = (rn_operand){dtype, count};
    c->inputs[input] = data;
    return input;
}

void case_add_output(kernel_case *c, rn_dtype dtype, int64_t count) {
    c->operands[c->desc.input_count + c->desc.output_count++] = (rn_operand){dtype, count};
}

int case_add_instr(kernel_case *c, rn_instr instr) {
    require(c->desc.code_length < RN_MAX_CODE);
    c->code[c->desc.code_length] = instr;
    return c->desc.code_length++;
}

int case_add_viewed_input(kernel_case *c, rn_dtype dtype, const rn_shape *shape,
                          rn_view *out_view) {
    const int rank = shape->rank;
    require(rank >= 0 && rank <= RN_MAX_RANK);
    int order[RN_MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7};
    bool permuted = case_one_in(c, 3), broadcast = case_one_in(c, 3), sliced = case_one_in(c, 4);
    for (int i = 1; permuted && i < rank; i++) {
        int64_t other = case_between(c, 0, i);
        order[i] = order[other];
        order[other] = i;
    }
    *out_view = (rn_view){.offset = sliced ? case_between(c, 0, 3) : 0};
    int64_t span = 1, last = out_view->offset;
    for (int i = rank - 1; i >= 0; i--) {
        int axis = order[i];
        if (broadcast && case_one_in(c, 2))
            continue;
        int64_t stride = span * (sliced && case_one_in(c, 3) ? 2 : 1);
        int64_t reach = stride * (shape->dims[axis] - 1);
        bool reversed = sliced && case_one_in(c, 3);
        out_view->strides[axis] = reversed ? -stride : stride;
        out_view->offset += reversed ? reach : 0;
        last += reach;
        span = reach + stride;
    }
    return case_add_input(c, dtype, last + 1, VALUES_ANY);
}
