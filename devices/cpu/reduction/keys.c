/* Makes the order-preserving keys of keys.h. */
#include "devices/cpu/reduction/keys.h"

void rn_cpu_describe_keys(rn_cpu_kernel *base, bool wants_least) {
    static const int64_t infinities[RN_BOOL + 1] = {[RN_F16] = 0x7c00,
                                                    [RN_BF16] = 0x7f80,
                                                    [RN_F32] = 0x7f800000,
                                                    [RN_F64] = 0x7ff0000000000000};
    rn_cpu_keyed_kernel *kernel = (rn_cpu_keyed_kernel *)base;
    rn_dtype dtype = base->desc->operands[0].dtype;
    size_t size = rn_dtype_size(dtype);
    rn_dtype stored = rn_dtype_in(dtype, RN_SIGNED) ? dtype : rn_cpu_bits_dtype(size);
    kernel->is_f32 = dtype == RN_F32;
    kernel->format = (rn_cpu_key_format){
        .size = size,
        .widen = rn_cpu_cast_find(base->isa, stored, RN_I64),
        .magnitude = INT64_MAX >> (64 - 8 * size),
        .infinity = infinities[dtype],
        .flip = (wants_least ? -1 : 0) ^ (dtype == RN_U64 ? INT64_MIN : 0),
    };
}

void rn_cpu_load_keys(const rn_cpu_keyed_kernel *kernel, int64_t *keys, const void *x,
                      int64_t first, int64_t count) {
    const rn_cpu_key_format *format = &kernel->format;
    rn_cpu_cast_run(&format->widen, keys, rn_cpu_element(x, first, format->size), count);
    kernel->base.isa->portable->make_keys(keys, count, format);
}
