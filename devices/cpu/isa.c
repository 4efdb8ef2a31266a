/* Run-time dispatch: asks the processor, with CPUID on x86, which instruction sets it has. */
#include "devices/cpu/integer/isa.h"
#include "base/platform/system.h"

const int32_t rn_cpu_zero_sums[RN_CPU_TILE_ROWS * RN_CPU_SUM_COLUMNS] = {0};

#ifdef RN_CPU_X86_64

typedef struct cpuid_leaf {
    unsigned eax, ebx, ecx, edx;
} cpuid_leaf;

#ifdef _MSC_VER
#include <intrin.h>

static cpuid_leaf cpuid(unsigned leaf, unsigned subleaf) {
    int words[4];
    __cpuidex(words, (int)leaf, (int)subleaf);
    return (cpuid_leaf){words[0], words[1], words[2], words[3]};
}

static unsigned os_saved_state(void) {
    return (unsigned)_xgetbv(0);
}
#else
#include <cpuid.h>

static cpuid_leaf cpuid(unsigned leaf, unsigned subleaf) {
    cpuid_leaf words;
    __cpuid_count(leaf, subleaf, words.eax, words.ebx, words.ecx, words.edx);
    return words;
}

static unsigned os_saved_state(void) {
    unsigned low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}
#endif

#ifdef RN_CPU_WITHOUT_AVX512
static const rn_cpu_isa *const avx512 = NULL;
static const rn_cpu_integer_isa *const avx512_vnni_loops = NULL;
#else
static const rn_cpu_isa *const avx512 = &rn_cpu_isa_avx512;
static const rn_cpu_integer_isa *const avx512_vnni_loops = &rn_cpu_integer_avx512_vnni;
#endif

static bool has_all(unsigned bits, unsigned wanted) {
    return (bits & wanted) == wanted;
}

/* It is not enough that the processor has the wide registers. The operating system must also save
 * them when it switches threads, which XGETBV reports. */
static const rn_cpu_isa *widest_isa(void) {
    const unsigned fma_xsave_avx_f16c = 1U << 12 | 1U << 27 | 1U << 28 | 1U << 29, avx2 = 1U << 5;
    const unsigned avx512_f_dq_bw_vl = 1U << 16 | 1U << 17 | 1U << 30 | 1U << 31;
    const unsigned ymm_state = 0x06, zmm_state = 0xe6;
    if (cpuid(0, 0).eax < 7 || !has_all(cpuid(1, 0).ecx, fma_xsave_avx_f16c))
        return &rn_cpu_isa_plain;
    unsigned features = cpuid(7, 0).ebx, saved = os_saved_state();
    if (!has_all(features, avx2) || !has_all(saved, ymm_state))
        return &rn_cpu_isa_plain;
    bool wide = has_all(features, avx512_f_dq_bw_vl) && has_all(saved, zmm_state);
    return wide && avx512 ? avx512 : &rn_cpu_isa_avx2;
}

const rn_cpu_isa *rn_cpu_isa_find(rn_cpu_kernels kernels) {
    const rn_cpu_isa *best = widest_isa();
    if (kernels == RN_CPU_AUTO)
        return best;
    if (kernels == RN_CPU_AVX512)
        return best == avx512 ? best : NULL;
    if (kernels == RN_CPU_AVX2)
        return best != &rn_cpu_isa_plain ? &rn_cpu_isa_avx2 : NULL;
    return &rn_cpu_isa_plain;
}

/* AVX-512 without VNNI gets the loops of AVX2, which also count and find bits. */
const rn_cpu_integer_isa *rn_cpu_integer_isa_find(const rn_cpu_isa *isa, rn_cpu_kernels kernels) {
    const unsigned popcnt = 1U << 23, bmi1 = 1U << 3, avx512_vnni = 1U << 11;
    if (!isa || isa == &rn_cpu_isa_plain)
        return &rn_cpu_integer_plain;
    cpuid_leaf features = cpuid(7, 0);
    if (isa == avx512 && has_all(features.ecx, avx512_vnni))
        return avx512_vnni_loops;
    (void)kernels;
#ifdef RN_CPU_AVX_VNNI
    const unsigned avx_vnni = 1U << 4;
    if (kernels != RN_CPU_AVX2 && features.eax >= 1 && has_all(cpuid(7, 1).eax, avx_vnni))
        return &rn_cpu_integer_avx_vnni;
#endif
    bool counts_bits = has_all(cpuid(1, 0).ecx, popcnt) && has_all(features.ebx, bmi1);
    return counts_bits ? &rn_cpu_integer_avx2 : &rn_cpu_integer_plain;
}

#else

const rn_cpu_isa *rn_cpu_isa_find(rn_cpu_kernels kernels) {
#ifdef RN_CPU_ARM64
    if (kernels == RN_CPU_AUTO)
        return &rn_cpu_isa_neon; /* Every 64-bit Arm processor has NEON. */
#endif
    return kernels == RN_CPU_AVX512 || kernels == RN_CPU_AVX2 ? NULL : &rn_cpu_isa_plain;
}

const rn_cpu_integer_isa *rn_cpu_integer_isa_find(const rn_cpu_isa *isa, rn_cpu_kernels kernels) {
    (void)isa;
    (void)kernels;
#ifdef RN_CPU_ARM64
    if (isa == &rn_cpu_isa_neon)
        return rn_system_has_arm_dot_product() ? &rn_cpu_integer_neon_dot : &rn_cpu_integer_neon;
#endif
    return &rn_cpu_integer_plain;
}

#endif

const rn_cpu_narrow_loops *rn_cpu_pair_loops_find(const rn_cpu_isa *isa) {
#if defined(RN_CPU_AVX512_BF16)
    const unsigned avx512_bf16 = 1U << 5;
    if (isa == &rn_cpu_isa_avx512 && cpuid(7, 0).eax >= 1 && has_all(cpuid(7, 1).eax, avx512_bf16))
        return &rn_cpu_pairs_avx512;
#elif defined(RN_CPU_NEON_BF16)
    if (isa == &rn_cpu_isa_neon && rn_system_has_arm_bf16())
        return &rn_cpu_pairs_neon;
#endif
    (void)isa;
    return NULL;
}
