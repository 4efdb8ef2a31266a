/* The portable SIMD layer on 64-bit Arm's NEON. plain.c says what each operation means. */
#include "devices/cpu/isa.h"

#ifdef RN_CPU_ARM64
#include <arm_neon.h>
#include <string.h>

#define ISA rn_cpu_isa_neon
#define ISA_NAME "NEON"
#define LANES 4
#define PANEL_VECTORS 4 /* NEON has 32 vector registers */

typedef float32x4_t vf;
typedef float64x2_t vd;
typedef uint32x4_t vmask;

#define vf_set vdupq_n_f32
#define vf_load vld1q_f32
#define vf_store vst1q_f32
#define vf_add vaddq_f32
#define vf_sub vsubq_f32
#define vf_mul vmulq_f32
#define vf_div vdivq_f32
#define vf_sqrt vsqrtq_f32
#define vf_floor vrndmq_f32
#define vf_ceil vrndpq_f32
#define vf_round vrndnq_f32
#define vf_less vcltq_f32
#define vf_select vbslq_f32
#define vf_zip_low vzip1q_f32
#define vf_zip_high vzip2q_f32
#define vf_widen_high vcvt_high_f64_f32

#define vd_set vdupq_n_f64
#define vd_load vld1q_f64
#define vd_store vst1q_f64
#define vd_add vaddq_f64
#define vd_sub vsubq_f64
#define vd_mul vmulq_f64
#define vd_div vdivq_f64
#define vd_sqrt vsqrtq_f64
#define vd_total vaddvq_f64

#define AS_BITS vreinterpretq_u32_f32
#define AS_FLOATS vreinterpretq_f32_u32

RN_CPU_INLINE vf vf_fma(vf a, vf b, vf c) {
    return vfmaq_f32(c, a, b);
}
RN_CPU_INLINE vd vd_fma(vd a, vd b, vd c) {
    return vfmaq_f64(c, a, b);
}

/* NEON's own maximum and minimum treat NaN and signed zeros differently from plain.c's. */
RN_CPU_INLINE vf vf_max(vf a, vf b) {
    return vbslq_f32(vcgtq_f32(a, b), a, b);
}
RN_CPU_INLINE vf vf_min(vf a, vf b) {
    return vbslq_f32(vcltq_f32(a, b), a, b);
}
RN_CPU_INLINE vd vd_max(vd a, vd b) {
    return vbslq_f64(vcgtq_f64(a, b), a, b);
}
RN_CPU_INLINE vd vd_min(vd a, vd b) {
    return vbslq_f64(vcltq_f64(a, b), a, b);
}

RN_CPU_INLINE vf vf_load_part(const float *p, int count, vf rest) {
    if (count > 0)
        rest = vld1q_lane_f32(p, rest, 0);
    if (count > 1)
        rest = vld1q_lane_f32(p + 1, rest, 1);
    if (count > 2)
        rest = vld1q_lane_f32(p + 2, rest, 2);
    return rest;
}

RN_CPU_INLINE void vf_store_part(float *p, int count, vf a) {
    if (count > 0)
        vst1q_lane_f32(p, a, 0);
    if (count > 1)
        vst1q_lane_f32(p + 1, a, 1);
    if (count > 2)
        vst1q_lane_f32(p + 2, a, 2);
}

RN_CPU_INLINE vd vd_load_part(const double *p, int count, vd rest) {
    return count > 0 ? vld1q_lane_f64(p, rest, 0) : rest;
}

RN_CPU_INLINE void vd_store_part(double *p, int count, vd a) {
    if (count > 0)
        vst1q_lane_f64(p, a, 0);
}

RN_CPU_INLINE vmask vf_is_nan(vf a) {
    return vmvnq_u32(vceqq_f32(a, a));
}
RN_CPU_INLINE bool vmask_all(vmask m) {
    return vminvq_u32(m) != 0;
}

RN_CPU_INLINE vf vf_and(vf a, vf b) {
    return AS_FLOATS(vandq_u32(AS_BITS(a), AS_BITS(b)));
}
RN_CPU_INLINE vf vf_or(vf a, vf b) {
    return AS_FLOATS(vorrq_u32(AS_BITS(a), AS_BITS(b)));
}
RN_CPU_INLINE vf vf_xor(vf a, vf b) {
    return AS_FLOATS(veorq_u32(AS_BITS(a), AS_BITS(b)));
}
RN_CPU_INLINE vf vf_add_bits(vf a, vf b) {
    return AS_FLOATS(vaddq_u32(AS_BITS(a), AS_BITS(b)));
}
RN_CPU_INLINE vf vf_sub_bits(vf a, vf b) {
    return AS_FLOATS(vsubq_u32(AS_BITS(a), AS_BITS(b)));
}
#define vf_shift_left(a, count) AS_FLOATS(vshlq_n_u32(AS_BITS(a), count))
#define vf_shift_right(a, count) AS_FLOATS(vshrq_n_u32(AS_BITS(a), count))

#define vf_as_vd vreinterpretq_f64_f32
#define vd_as_vf vreinterpretq_f32_f64
#define vd_less(a, b) vreinterpretq_u32_u64(vcltq_f64(a, b))
#define vd_is_nan(a) vmvnq_u32(vreinterpretq_u32_u64(vceqq_f64(a, a)))
#define vd_select(m, if_true, if_false) vbslq_f64(vreinterpretq_u64_u32(m), if_true, if_false)
#define vd_shift_left(a, count) vreinterpretq_f64_u64(vshlq_n_u64(vreinterpretq_u64_f64(a), count))
#define vd_shift_right(a, count) vreinterpretq_f64_u64(vshrq_n_u64(vreinterpretq_u64_f64(a), count))

RN_CPU_INLINE vd vf_widen_low(vf a) {
    return vcvt_f64_f32(vget_low_f32(a));
}
RN_CPU_INLINE vf vd_narrow(vd low, vd high) {
    return vcvt_high_f32_f64(vcvt_f32_f64(low), high);
}

RN_CPU_INLINE vf vf_from_int(vf a) {
    return vcvtq_f32_s32(vreinterpretq_s32_f32(a));
}
RN_CPU_INLINE vf vf_add_byte_products(vf sums, vf codes, vf x) {
    int8x16_t a = vreinterpretq_s8_f32(codes), b = vreinterpretq_s8_f32(x);
    int16x8_t pairs = vpaddq_s16(vmull_s8(vget_low_s8(a), vget_low_s8(b)), vmull_high_s8(a, b));
    return vreinterpretq_f32_s16(vaddq_s16(vreinterpretq_s16_f32(sums), pairs));
}
RN_CPU_INLINE vf vf_byte_products_total(vf sums) {
    return vcvtq_f32_s32(vpaddlq_s16(vreinterpretq_s16_f32(sums)));
}

RN_CPU_INLINE vf vf_to_int(vf a) {
    return vreinterpretq_f32_s32(vcvtq_s32_f32(a));
}

RN_CPU_INLINE uint8x8_t load_four_bytes(const uint8_t *p) {
    uint32_t bytes;
    memcpy(&bytes, p, sizeof bytes);
    return vreinterpret_u8_u32(vdup_n_u32(bytes));
}
RN_CPU_INLINE vf vf_load_u8(const uint8_t *p) {
    return AS_FLOATS(vmovl_u16(vget_low_u16(vmovl_u8(load_four_bytes(p)))));
}
RN_CPU_INLINE vf vf_load_i8(const uint8_t *p) {
    int16x8_t halves = vmovl_s8(vreinterpret_s8_u8(load_four_bytes(p)));
    return vreinterpretq_f32_s32(vmovl_s16(vget_low_s16(halves)));
}
RN_CPU_INLINE void vf_store_bytes(uint8_t *p, vf a, vf b) {
    vst1_u8(p, vmovn_u16(vmovn_high_u32(vmovn_u32(AS_BITS(a)), AS_BITS(b))));
}

RN_CPU_INLINE vf vf_load_f16(const uint16_t *p) {
    return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(p)));
}

RN_CPU_INLINE void vf_store_f16(uint16_t *p, vf a) {
    vst1_u16(p, vreinterpret_u16_f16(vcvt_f16_f32(a)));
}

#include "devices/cpu/simd/kernels.h"
#endif
