/* Lookup tables for the functions of one byte. An activation between a dequantising and a
 * quantising, such as silu, is dozens of instructions, but it has only 256 results. */
#ifndef RN_DEVICES_CPU_INTEGER_LOOKUP_H
#define RN_DEVICES_CPU_INTEGER_LOOKUP_H

#include "devices/cpu/cpu.h"

typedef struct rn_cpu_lookup {
    int from, to; /* registers of the code, which both hold bytes */
    uint8_t table[UINT8_MAX + 1];
} rn_cpu_lookup;

/* Looks in a map or an epilogue for the first stretch, as long as it can be, that makes one byte
 * from another and from constants, and through which alone input 0 reaches the result. */
bool rn_cpu_lookup_find(const rn_kernel_desc *desc, rn_cpu_lookup *out);
/* Fills in the table of what was found. */
rn_status rn_cpu_lookup_tabulate(const rn_kernel_desc *desc, rn_cpu_lookup *lookup);
/* `to` may be `from`. */
void rn_cpu_look_up(const rn_cpu_lookup *lookup, const uint8_t *from, uint8_t *to, int64_t count);

#endif
