/* The portable loops, for AVX2. They mostly wait for memory, so AVX-512 uses them too. */
#include "devices/cpu/isa.h"

#ifdef RN_CPU_X86_64
#define FOR_AVX2
#define PORTABLE_LOOPS rn_cpu_portable_avx2
#include "devices/cpu/simd/portable/table.h"
#endif
