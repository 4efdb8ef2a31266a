/* The table of dtypes, and loading, storing and casting one element. */
#include "tensor/dtype.h"

#include <math.h>
#include <string.h>

#include "tensor/half.h"

static const struct {
    const char *name, *numpy_name;
    size_t size;
    int64_t lowest; /* the range of an integer or bool dtype */
    uint64_t highest;
} dtypes[] = {
    [RN_F16] = {"f16", "float16", 2, 0, 0},
    [RN_BF16] = {"bf16", "bfloat16", 2, 0, 0},
    [RN_F32] = {"f32", "float32", 4, 0, 0},
    [RN_F64] = {"f64", "float64", 8, 0, 0},
    [RN_I8] = {"i8", "int8", 1, INT8_MIN, INT8_MAX},
    [RN_I16] = {"i16", "int16", 2, INT16_MIN, INT16_MAX},
    [RN_I32] = {"i32", "int32", 4, INT32_MIN, INT32_MAX},
    [RN_I64] = {"i64", "int64", 8, INT64_MIN, INT64_MAX},
    [RN_U8] = {"u8", "uint8", 1, 0, UINT8_MAX},
    [RN_U16] = {"u16", "uint16", 2, 0, UINT16_MAX},
    [RN_U32] = {"u32", "uint32", 4, 0, UINT32_MAX},
    [RN_U64] = {"u64", "uint64", 8, 0, UINT64_MAX},
    [RN_BOOL] = {"bool", "bool", 1, 0, 1},
};

const char *rn_dtype_name(rn_dtype dtype) {
    return rn_dtype_in(dtype, RN_ANY_DTYPE) ? dtypes[dtype].name : NULL;
}

size_t rn_dtype_size(rn_dtype dtype) {
    return rn_dtype_in(dtype, RN_ANY_DTYPE) ? dtypes[dtype].size : 0;
}

static bool is_word(const char *word, const char *chars, size_t length) {
    return strlen(word) == length && memcmp(word, chars, length) == 0;
}

rn_dtype rn_dtype_from_name(const char *name, size_t length) {
    for (rn_dtype dtype = RN_F16; dtype <= RN_BOOL; dtype++)
        if (is_word(dtypes[dtype].name, name, length) ||
            is_word(dtypes[dtype].numpy_name, name, length))
            return dtype;
    return RN_NO_DTYPE;
}

static float load_unaligned_f32(const char *data, int64_t index) {
    float number;
    memcpy(&number, data + index * (int64_t)sizeof number, sizeof number);
    return number;
}

rn_scalar rn_scalar_load(rn_dtype dtype, const void *data, int64_t index) {
    switch (dtype) {
    case RN_F16:
        return (rn_scalar){.f = rn_f16_to_f32(((const uint16_t *)data)[index])};
    case RN_BF16:
        return (rn_scalar){.f = rn_bf16_to_f32(((const uint16_t *)data)[index])};
    case RN_F32:
        return (rn_scalar){.f = load_unaligned_f32(data, index)};
    case RN_F64:
        return (rn_scalar){.f = ((const double *)data)[index]};
    case RN_I8:
        return (rn_scalar){.i = ((const int8_t *)data)[index]};
    case RN_I16:
        return (rn_scalar){.i = ((const int16_t *)data)[index]};
    case RN_I32:
        return (rn_scalar){.i = ((const int32_t *)data)[index]};
    case RN_U8:
        return (rn_scalar){.u = ((const uint8_t *)data)[index]};
    case RN_U16:
        return (rn_scalar){.u = ((const uint16_t *)data)[index]};
    case RN_U32:
        return (rn_scalar){.u = ((const uint32_t *)data)[index]};
    case RN_BOOL:
        return (rn_scalar){.u = ((const uint8_t *)data)[index] != 0};
    default:
        return (rn_scalar){.u = ((const uint64_t *)data)[index]};
    }
}

/* Rounds to odd. That avoids a double-rounding error when the result is rounded again, to 16
 * bits. */
static float to_f32_odd(double value) {
    float nearest = (float)value;
    if (nearest == value || isnan(value))
        return nearest;
    return rn_f32_from_bits((rn_f32_bits(nearest) - (fabsf(nearest) > fabs(value))) | 1);
}

/* Rounds to odd likewise, for an integer on its way to a dtype narrower than f64. */
static double to_f64_odd(uint64_t magnitude) {
    const uint64_t low_bits = (1U << 11) - 1;
    if (magnitude >> 53 && (magnitude & low_bits))
        magnitude = (magnitude & ~low_bits) | 1U << 11;
    return (double)magnitude;
}

void rn_scalar_store(rn_dtype dtype, void *data, int64_t index, rn_scalar value) {
    switch (dtype) {
    case RN_F16:
        ((uint16_t *)data)[index] = rn_f32_to_f16(to_f32_odd(value.f));
        break;
    case RN_BF16:
        ((uint16_t *)data)[index] = rn_f32_to_bf16(to_f32_odd(value.f));
        break;
    case RN_F32:
        ((float *)data)[index] = (float)value.f;
        break;
    case RN_F64:
        ((double *)data)[index] = value.f;
        break;
    case RN_I8:
    case RN_U8:
        ((uint8_t *)data)[index] = (uint8_t)value.u;
        break;
    case RN_I16:
    case RN_U16:
        ((uint16_t *)data)[index] = (uint16_t)value.u;
        break;
    case RN_I32:
    case RN_U32:
        ((uint32_t *)data)[index] = (uint32_t)value.u;
        break;
    case RN_BOOL:
        ((uint8_t *)data)[index] = value.u != 0;
        break;
    default:
        ((uint64_t *)data)[index] = value.u;
        break;
    }
}

static bool is_negative(rn_scalar integer, rn_dtype dtype) {
    return rn_dtype_in(dtype, RN_SIGNED) && integer.i < 0;
}

/* Returns one more than the highest value. That is a power of two, so a double holds it exactly. */
static double upper_bound(rn_dtype dtype) {
    return ((double)(dtypes[dtype].highest >> 1) + 1) * 2;
}

static rn_scalar saturate(double value, rn_dtype to) {
    if (isnan(value))
        return (rn_scalar){.u = 0};
    if (value <= (double)dtypes[to].lowest)
        return (rn_scalar){.i = dtypes[to].lowest};
    if (value >= upper_bound(to))
        return (rn_scalar){.u = dtypes[to].highest};
    return value < 0 ? (rn_scalar){.i = (int64_t)value} : (rn_scalar){.u = (uint64_t)value};
}

static rn_scalar integer_to_float(rn_scalar value, rn_dtype from, rn_dtype to) {
    bool negative = is_negative(value, from);
    uint64_t magnitude = negative ? 0 - value.u : value.u;
    double real = to == RN_F64 ? (double)magnitude : to_f64_odd(magnitude);
    return (rn_scalar){.f = negative ? -real : real};
}

rn_scalar rn_scalar_cast(rn_scalar value, rn_dtype from, rn_dtype to) {
    bool from_float = rn_dtype_in(from, RN_FLOATS), to_float = rn_dtype_in(to, RN_FLOATS);
    if (to == RN_BOOL)
        return (rn_scalar){.u = from_float ? value.f != 0 : value.u != 0};
    if (from_float && !to_float)
        return saturate(value.f, to);
    if (to_float && !from_float)
        value = integer_to_float(value, from, to);
    union {
        double f64;
        float f32;
        uint64_t u64;
        uint32_t u32;
        uint16_t u16;
    } element;
    rn_scalar_store(to, &element, 0, value);
    return rn_scalar_load(to, &element, 0);
}

bool rn_scalar_fits(rn_scalar value, rn_dtype from, rn_dtype to) {
    if (rn_dtype_in(to, RN_FLOATS))
        return true;
    if (rn_dtype_in(from, RN_FLOATS))
        return value.f == floor(value.f) && value.f >= (double)dtypes[to].lowest &&
               value.f < upper_bound(to);
    return is_negative(value, from) ? value.i >= dtypes[to].lowest : value.u <= dtypes[to].highest;
}

rn_label rn_scalar_label(rn_scalar value, rn_dtype dtype) {
    if (rn_dtype_in(dtype, RN_FLOATS))
        return rn_number_label(value.f);
    if (is_negative(value, dtype))
        return rn_label_printf("%lld", (long long)value.i);
    return rn_label_printf("%llu", (unsigned long long)value.u);
}

rn_label rn_dtypes_label(unsigned set) {
    static const struct {
        unsigned set;
        const char *name;
    } groups[] = {{RN_FLOATS, "floats"}, {RN_INTEGERS, "integers"}};
    const char *names[RN_BOOL];
    size_t count = 0;
    for (size_t i = 0; i < RN_COUNT(groups); i++) {
        if ((set & groups[i].set) != groups[i].set)
            continue;
        names[count++] = groups[i].name;
        set &= ~groups[i].set;
    }
    for (rn_dtype dtype = RN_F16; dtype <= RN_BOOL; dtype++)
        if (rn_dtype_in(dtype, set))
            names[count++] = dtypes[dtype].name;
    rn_label label = {""};
    for (size_t i = 0; i < count; i++)
        rn_label_append(&label, "%s%s", !i ? "" : i + 1 < count ? ", " : " or ", names[i]);
    return label;
}
