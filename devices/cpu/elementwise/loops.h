/* Instruction selection for elementwise programs: finds the loop for an opcode or a cast. */
#ifndef RN_DEVICES_CPU_ELEMENTWISE_LOOPS_H
#define RN_DEVICES_CPU_ELEMENTWISE_LOOPS_H

#include "devices/cpu/isa.h"

/* A chunk is the elements that a loop gets in one call. It is small enough for a program's
 * temporaries to stay in the L1 cache. */
enum { RN_CPU_CHUNK = 512 };

/* Room for one chunk of any dtype. */
typedef struct rn_cpu_chunk {
    _Alignas(64) uint64_t elements[RN_CPU_CHUNK];
} rn_cpu_chunk;

/* Returns NULL if the opcode must run in rn_cpu_wider_dtype instead. `dtype` is that of the
 * operands. Pass a unary loop its operand as both `a` and `b`. */
rn_cpu_loop *rn_cpu_loop_find(const rn_cpu_isa *isa, rn_opcode opcode, rn_dtype dtype);
/* The dtype to fall back on: f32 for halves, f64 for f32, and otherwise i64. */
rn_dtype rn_cpu_wider_dtype(rn_dtype dtype);

/* A cast, as a chain of loops through wider dtypes. Only the last of them rounds. */
typedef struct rn_cpu_cast {
    int length;
    rn_cpu_loop *loops[3];
    rn_dtype results[3];
} rn_cpu_cast;

/* A cast from a dtype to itself is a copy, which also makes each bool 0 or 1. */
rn_cpu_cast rn_cpu_cast_find(const rn_cpu_isa *isa, rn_dtype from, rn_dtype to);
/* Casts at most RN_CPU_CHUNK elements. */
void rn_cpu_cast_run(const rn_cpu_cast *cast, void *to, const void *from, int64_t count);

#endif
