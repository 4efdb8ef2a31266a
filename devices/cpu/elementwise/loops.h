/* Finds the loop for an opcode or a cast, in any dtype. */
#ifndef RN_DEVICES_CPU_ELEMENTWISE_LOOPS_H
#define RN_DEVICES_CPU_ELEMENTWISE_LOOPS_H

#include "devices/cpu/isa.h"

/* The elements that a loop gets at a time, so that a program's temporaries stay in the first cache.
 */
enum { RN_CPU_CHUNK = 512 };

/* Room for a tile of any dtype. */
typedef struct rn_cpu_chunk {
    _Alignas(64) uint64_t elements[RN_CPU_CHUNK];
} rn_cpu_chunk;

/* NULL where the opcode is to run in rn_cpu_wider_dtype instead. `dtype` is that of the operands. A
 * loop with one operand wants it as both `a` and `b`. */
rn_cpu_loop *rn_cpu_loop_find(const rn_cpu_isa *isa, rn_opcode opcode, rn_dtype dtype);
/* The next dtype that holds all its values. */
rn_dtype rn_cpu_wider_dtype(rn_dtype dtype);

/* Loops that together make one cast. Only the last of them rounds. */
typedef struct rn_cpu_cast {
    int length;
    rn_cpu_loop *loops[3];
    rn_dtype results[3];
} rn_cpu_cast;

/* From a dtype to itself it copies, and makes bools 0 or 1. */
rn_cpu_cast rn_cpu_cast_find(const rn_cpu_isa *isa, rn_dtype from, rn_dtype to);
/* On at most RN_CPU_CHUNK elements. */
void rn_cpu_cast_run(const rn_cpu_cast *cast, void *to, const void *from, int64_t count);

#endif
