/* Run-time dispatch: asks the processor, with CPUID on x86, which instruction sets it has. */
#include "devices/cpu/isa.h"

#ifdef RN_CPU_X86_64

typedef struct cpuid_leaf {
    unsigned eax, ebx, ecx, edx;
} cpuid_leaf;

#ifdef _MSC_VER
#include <intrin.h>

static cpuid_leaf cpuid(unsigned leaf) {
    int words[4];
    __cpuidex(words, (int)leaf, 0);
    return (cpuid_leaf){words[0], words[1], words[2], words[3]};
}

static unsigned os_saved_state(void) {
    return (unsigned)_xgetbv(0);
}
#else
#include <cpuid.h>

static cpuid_leaf cpuid(unsigned leaf) {
    cpuid_leaf words;
    __cpuid_count(leaf, 0, words.eax, words.ebx, words.ecx, words.edx);
    return words;
}

static unsigned os_saved_state(void) {
    unsigned low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}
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
    if (cpuid(0).eax < 7 || !has_all(cpuid(1).ecx, fma_xsave_avx_f16c))
        return &rn_cpu_isa_plain;
    unsigned features = cpuid(7).ebx, saved = os_saved_state();
    if (!has_all(features, avx2) || !has_all(saved, ymm_state))
        return &rn_cpu_isa_plain;
    bool wide = has_all(features, avx512_f_dq_bw_vl) && has_all(saved, zmm_state);
    return wide ? &rn_cpu_isa_avx512 : &rn_cpu_isa_avx2;
}

const rn_cpu_isa *rn_cpu_isa_find(rn_cpu_kernels kernels) {
    const rn_cpu_isa *best = widest_isa();
    if (kernels == RN_CPU_AUTO)
        return best;
    if (kernels == RN_CPU_AVX512)
        return best == &rn_cpu_isa_avx512 ? best : NULL;
    if (kernels == RN_CPU_AVX2)
        return best != &rn_cpu_isa_plain ? &rn_cpu_isa_avx2 : NULL;
    return &rn_cpu_isa_plain;
}

#else

const rn_cpu_isa *rn_cpu_isa_find(rn_cpu_kernels kernels) {
#ifdef RN_CPU_ARM64
    if (kernels == RN_CPU_AUTO)
        return &rn_cpu_isa_neon; /* Every 64-bit Arm processor has NEON. */
#endif
    return kernels == RN_CPU_AVX512 || kernels == RN_CPU_AVX2 ? NULL : &rn_cpu_isa_plain;
}

#endif
