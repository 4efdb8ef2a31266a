/* The vector loops of attention that are not matrix products: the online softmax, and the scores of
 * a lone query. */
#ifndef RN_DEVICES_CPU_SIMD_ATTENTION_H
#define RN_DEVICES_CPU_SIMD_ATTENTION_H

#include "devices/cpu/simd/dot.h"
#include "devices/cpu/simd/reals.h"

/* Scores a vector of keys at a time. Those past the last repeat it. */
static void score_keys(float *scores, const float *query, int64_t size, const float *keys,
                       int64_t stride, int64_t count) {
    for (int64_t first = 0; first < count; first += LANES) {
        const float *rows[LANES];
        vf sums[LANES];
        EACH_OF(LANES, k) {
            rows[k] = keys + RN_MIN(first + k, count - 1) * stride;
            sums[k] = vf_set(0);
        }
        EACH_VECTOR(i, lanes, size, {
            vf part = vf_load_or(query + i, lanes, vf_set(0));
            EACH_OF(LANES, k) {
                sums[k] = vf_fma(vf_load_or(rows[k] + i, lanes, vf_set(0)), part, sums[k]);
            }
        });
        vf_store(scores + first, horizontal_sums(sums, LANES));
    }
}

/* e^x for x <= 0. It saves some steps by giving 0 for a weight that would be subnormal. */
RN_CPU_INLINE vf vf_weight(vf x) {
    const exponential_f32 e = split_exp_f32(x);
    const vf power = power_of_two_f32(e.rounded, 1);
    return vf_select(vf_less(x, vf_set(-87)), vf_set(0), vf_fma(e.rest, power, power));
}

static void scale_row(float *out, const float *x, int64_t count, float factor) {
    EACH_VECTOR(i, lanes, count,
                vf_store_some(out + i, lanes, vf_mul(vf_load_some(x + i, lanes), vf_set(factor))));
}

/* The maximum may drop a NaN, which will spoil the total in any case. */
static void online_softmax(const rn_cpu_softmax_step *step) {
    const int64_t stride = step->stride;
    float *const scores = step->scores, *const sums = step->sums;
    const int64_t scores_end = step->score_count * stride, sums_end = step->sum_count * stride;
    const vf old_maximum = vf_load(step->maxima);
    vf maximum = old_maximum;
    RN_CPU_UNROLL_BY_4 for (int64_t at = 0; at < scores_end; at += stride) maximum =
        vf_max(vf_load(scores + at), maximum);
    if (step->is_one_query)
        maximum = vf_spread_maximum(maximum);
    vf total = vf_set(0);
    for (int64_t at = 0; at < scores_end; at += stride) {
        vf weight = vf_weight(vf_sub(vf_load(scores + at), maximum));
        total = vf_add(total, weight);
        vf_store(scores + at, weight);
    }
    const vf fade = vf_weight(vf_sub(old_maximum, maximum));
    for (int64_t at = 0; at < sums_end; at += stride)
        vf_store(sums + at, vf_mul(vf_load(sums + at), fade));
    vf_store(step->maxima, maximum);
    vf_store(step->totals, vf_fma(vf_load(step->totals), fade, total));
}

#endif
