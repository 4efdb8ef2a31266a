/* The portable loops, for the instructions that every processor of the architecture has. */
#define PORTABLE_LOOPS rn_cpu_portable_baseline
#include "devices/cpu/simd/portable/table.h"
