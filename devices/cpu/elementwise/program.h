/* A compiled elementwise program: a list of steps over registers, for a vectorised interpreter.
 * A register holds one chunk of elements, and a step runs one opcode's loop over a whole chunk.
 * compile.c makes a program from a descriptor's instructions, and interpreter.c runs it. */
#ifndef RN_DEVICES_CPU_ELEMENTWISE_PROGRAM_H
#define RN_DEVICES_CPU_ELEMENTWISE_PROGRAM_H

#include "devices/cpu/cpu.h"

/* The registers are numbered with the inputs first, then the outputs, then the temporaries. */
enum {
    RN_CPU_FIRST_OUTPUT = RN_MAX_MAP_INPUTS,
    RN_CPU_FIRST_TEMPORARY = RN_CPU_FIRST_OUTPUT + RN_MAX_OUTPUTS,
    /* Enough for every value to be live at once in two forms, and for the casts around one. */
    RN_CPU_MAX_REGISTERS = RN_CPU_FIRST_TEMPORARY + 2 * RN_MAX_CODE + 8
};

typedef struct rn_cpu_program_step {
    rn_cpu_loop *loop;
    uint8_t out, args[3]; /* registers */
} rn_cpu_program_step;

typedef struct rn_cpu_program_input {
    int slot;
    size_t size;
    rn_shape shape; /* simplified for this view alone */
    rn_view view;
    bool dense;
    int64_t period; /* its values repeat after this many points, as a broadcast row does */
    size_t buffer;  /* for its chunk in the workspace, unless it is dense */
} rn_cpu_program_input;

/* A temporary register: a chunk that is filled with a constant, or else a buffer in
 * the workspace. */
typedef struct rn_cpu_program_register {
    void *constant;
    size_t buffer;
} rn_cpu_program_register;

typedef struct rn_cpu_program {
    const rn_cpu_isa *isa;
    int64_t chunk_size; /* at most RN_CPU_CHUNK */
    int input_count, output_count, temporary_count, step_count;
    rn_cpu_program_input *inputs;
    size_t output_sizes[RN_MAX_OUTPUTS];
    rn_cpu_program_register *temporaries;
    rn_cpu_program_step *steps;
    bool prefetches; /* the next chunk, if the operands are too large for the caches */
    size_t workspace_bytes;
    double nanoseconds; /* for one point, roughly */
} rn_cpu_program;

/* Rewrites instructions in place, as the first step of compiling them. It may leave dead code. */
void rn_cpu_simplify_code(const rn_cpu_isa *isa, rn_instr *code, int length);
/* Compiles the descriptor's code for these views of its inputs, into the kernel's arena. */
rn_status rn_cpu_program_compile(rn_cpu_kernel *kernel, const rn_kernel_desc *desc,
                                 const rn_shape *shape, const rn_view *views, rn_cpu_program *out);
/* Runs the program at points [first, end) of its shape. */
rn_fault rn_cpu_program_run(const rn_cpu_program *program, void *const *inputs,
                            void *const *outputs, char *workspace, int64_t first, int64_t end);

#endif
