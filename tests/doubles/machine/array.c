/* Strided arrays, and float conversions that are computed from the formats' definitions. */
#include "tests/doubles/machine/array.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tests/doubles/machine/memory.h"
#include "tests/doubles/machine/stream.h"

static const struct format {
    size_t size;
    int fraction_bits, bias;
} formats[] = {[DBL_F16] = {2, 10, 15},
               [DBL_BF16] = {2, 7, 127},
               [DBL_TF32] = {4, 10, 127},
               [DBL_F32] = {4, 23, 127},
               [DBL_F64] = {8, 52, 1023}};

size_t dbl_type_size(dbl_type type) {
    return formats[type].size;
}

double dbl_type_max(dbl_type type) {
    return ldexp(2 - ldexp(1, -formats[type].fraction_bits), formats[type].bias);
}

/* The exponent of the value's leading bit, or that which subnormals share. */
static int exponent_of(const struct format *format, double value) {
    int lowest = 1 - format->bias;
    return value == 0 || ilogb(value) < lowest ? lowest : ilogb(value);
}

double dbl_round(dbl_type type, double value) {
    if (type == DBL_F64 || !isfinite(value))
        return value;
    if (type == DBL_F32)
        return (float)value;
    const struct format *format = &formats[type];
    int unit = exponent_of(format, value) - format->fraction_bits;
    double rounded = ldexp(nearbyint(ldexp(value, -unit)), unit);
    return fabs(rounded) < ldexp(2, format->bias) ? rounded : copysign(INFINITY, value);
}

static double decode_half(const struct format *format, unsigned bits) {
    int one = 1 << format->fraction_bits, fraction = (int)bits & (one - 1);
    int field = (int)(bits & 0x7fff) >> format->fraction_bits;
    double size =
        ldexp(field ? one + fraction : 2 * fraction, field - format->bias - format->fraction_bits);
    if (field == 2 * format->bias + 1)
        size = fraction ? NAN : INFINITY;
    return bits & 0x8000 ? -size : size;
}

/* The value has been rounded. Its leading bit, if it has one, carries into the exponent field. */
static uint16_t encode_half(const struct format *format, double value) {
    if (isnan(value))
        return 0x7fff;
    double size = fmin(fabs(value), ldexp(2, format->bias));
    int exponent = exponent_of(format, size);
    int bits = ((exponent + format->bias - 1) << format->fraction_bits) +
               (int)ldexp(size, format->fraction_bits - exponent);
    return (uint16_t)(signbit(value) ? bits | 0x8000 : bits);
}

double dbl_read_element(dbl_type type, const void *at) {
    if (type == DBL_F64)
        return *(const double *)at;
    if (type == DBL_F32)
        return *(const float *)at;
    return decode_half(&formats[type], *(const uint16_t *)at);
}

void dbl_write_element(dbl_type type, void *at, double value) {
    if (type == DBL_F64)
        *(double *)at = value;
    else if (type == DBL_F32)
        *(float *)at = (float)value;
    else
        *(uint16_t *)at = encode_half(&formats[type], dbl_round(type, value));
}

double dbl_scalar(dbl_type type, const void *host) {
    dbl_check_host_range(host, dbl_type_size(type));
    return dbl_read_element(type, host);
}

size_t dbl_array_count(const dbl_array *array) {
    return (size_t)(array->dims[0] * array->dims[1] * array->dims[2] * array->dims[3]);
}

size_t dbl_array_bytes(const dbl_array *array) {
    int64_t last = 0;
    for (int axis = 0; axis < 4; axis++)
        last += (array->dims[axis] - 1) * array->strides[axis];
    return dbl_array_count(array) ? (size_t)(last + 1) * dbl_type_size(array->type) : 0;
}

void dbl_array_check(const dbl_array *array, size_t alignment) {
    if (dbl_array_count(array) == 0)
        return;
    dbl_device_block(dbl_current(), array->data, dbl_array_bytes(array), array->name);
    if ((uintptr_t)array->data % alignment)
        dbl_finding("misaligned", "%s is at %p, not a multiple of %zu", array->name, array->data,
                    alignment);
}

void dbl_array_check_apart(const dbl_array *output, const dbl_array *input) {
    const int64_t *dims = output->dims, *strides = output->strides;
    for (int outer = 0; outer < 4; outer++) {
        int64_t inner_span = 0; /* of the axes whose strides are no larger */
        for (int axis = 0; axis < 4; axis++)
            if (axis != outer && strides[axis] <= strides[outer])
                inner_span += (dims[axis] - 1) * strides[axis];
        if (dims[outer] > 1 && inner_span >= strides[outer])
            dbl_finding("overlap", "the strides of %s make its elements meet", output->name);
    }
    if (dbl_overlap(output->data, dbl_array_bytes(output), input->data, dbl_array_bytes(input)))
        dbl_finding("overlap", "%s shares memory with %s", output->name, input->name);
}

static char *element_at(const dbl_array *array, size_t index) {
    int64_t offset = 0, rest = (int64_t)index;
    for (int axis = 3; axis >= 0; axis--) {
        offset += rest % array->dims[axis] * array->strides[axis];
        rest /= array->dims[axis];
    }
    return (char *)array->data + (size_t)offset * dbl_type_size(array->type);
}

static dbl_block *open_array(const dbl_array *array) {
    dbl_block *block =
        dbl_device_block(dbl_running_context(), array->data, dbl_array_bytes(array), array->name);
    dbl_block_open(block);
    return block;
}

double *dbl_array_load(const dbl_array *array, dbl_type precision) {
    size_t count = dbl_array_count(array);
    double *values = dbl_allocate(count * sizeof *values);
    const dbl_block *block = count ? open_array(array) : NULL;
    for (size_t i = 0; i < count; i++) {
        const char *at = element_at(array, i);
        dbl_check_written(block, at, dbl_type_size(array->type), array->name);
        values[i] = dbl_round(precision, dbl_read_element(array->type, at));
    }
    return values;
}

void dbl_array_blend(const dbl_array *array, double alpha, const double *values, double beta,
                     const char *library) {
    size_t count = dbl_array_count(array);
    double *before = beta != 0 ? dbl_array_load(array, DBL_F64) : NULL;
    dbl_block *block = count ? open_array(array) : NULL;
    bool wrong = dbl_is_wrong(library);
    for (size_t i = 0; i < count; i++) {
        double value = before ? alpha * values[i] + beta * before[i] : alpha * values[i];
        char *at = element_at(array, i);
        dbl_write_element(array->type, at, wrong ? value + 1 : value);
        dbl_set_written(block, at, dbl_type_size(array->type), true);
    }
    free(before);
}

void dbl_workspace_check(dbl_range workspace, const dbl_array *operand) {
    if (workspace.size)
        dbl_device_block(dbl_current(), workspace.start, workspace.size, "the workspace");
    if (dbl_overlap(workspace.start, workspace.size, operand->data, dbl_array_bytes(operand)))
        dbl_finding("overlap", "the workspace shares memory with %s", operand->name);
}

void dbl_workspace_use(dbl_range workspace, size_t used) {
    if (!workspace.size)
        return;
    dbl_block *block =
        dbl_device_block(dbl_running_context(), workspace.start, workspace.size, "the workspace");
    dbl_set_written(block, workspace.start, used < workspace.size ? used : workspace.size, false);
}

void dbl_accumulate(dbl_type type, double *sums, double factor, const double *terms,
                    int64_t count) {
    if (type == DBL_F32) /* the common case, in a form that the compiler can vectorise */
        for (int64_t i = 0; i < count; i++)
            sums[i] = (float)(sums[i] + factor * terms[i]);
    else
        for (int64_t i = 0; i < count; i++)
            sums[i] = dbl_round(type, sums[i] + factor * terms[i]);
}
