/* 8-bit dot products on Arm's SDOT. plain.c says what each operation means. */
#include "devices/cpu/integer/isa.h"

#ifdef RN_CPU_ARM64
#include "devices/cpu/simd/integer/neon.h"

#define ISA rn_cpu_integer_neon_dot
#define ISA_NAME "NEON dot product"

#define vi_dot(partial, a, b) vdotq_s32(partial, AS_BYTES(a), AS_BYTES(b))

#include "devices/cpu/simd/integer/kernels.h"
#endif
