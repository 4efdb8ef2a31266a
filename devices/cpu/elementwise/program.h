/* An elementwise program as a list of loops, each of which runs over a tile before the next. */
#ifndef RN_DEVICES_CPU_ELEMENTWISE_PROGRAM_H
#define RN_DEVICES_CPU_ELEMENTWISE_PROGRAM_H

#include "devices/cpu/cpu.h"

/* The places that can hold a tile: the inputs', then the outputs', then the rest. */
enum {
    RN_CPU_FIRST_OUTPUT = RN_MAX_MAP_INPUTS,
    RN_CPU_FIRST_TEMPORARY = RN_CPU_FIRST_OUTPUT + RN_MAX_OUTPUTS,
    /* Every register at once, and the casts around one instruction. */
    RN_CPU_MAX_REGISTERS = RN_CPU_FIRST_TEMPORARY + 2 * RN_MAX_CODE + 8
};

typedef struct rn_cpu_program_step {
    rn_cpu_loop *loop;
    uint8_t out, args[3]; /* places */
} rn_cpu_program_step;

typedef struct rn_cpu_program_input {
    int slot;
    size_t size;
    rn_shape shape; /* simplified for this view alone */
    rn_view view;
    bool dense;
    int64_t period; /* its values repeat after this many points */
    size_t buffer;  /* in the workspace, unless it is dense */
} rn_cpu_program_input;

/* A constant's tile, or else a temporary one in the workspace. */
typedef struct rn_cpu_program_register {
    void *constant;
    size_t buffer;
} rn_cpu_program_register;

typedef struct rn_cpu_program {
    const rn_cpu_isa *isa;
    int64_t tile;
    int input_count, output_count, other_count, step_count;
    rn_cpu_program_input *inputs;
    size_t output_sizes[RN_MAX_OUTPUTS];
    rn_cpu_program_register *others;
    rn_cpu_program_step *steps;
    bool streams; /* several loops over more than the caches hold */
    size_t workspace_bytes;
    double nanoseconds; /* for one point, roughly */
} rn_cpu_program;

/* Compiles the descriptor's code, in the kernel's arena, for these views of its inputs. */
rn_status rn_cpu_program_compile(rn_cpu_kernel *kernel, const rn_kernel_desc *desc,
                                 const rn_shape *shape, const rn_view *views, rn_cpu_program *out);
/* Runs it at points [first, end). */
rn_fault rn_cpu_program_run(const rn_cpu_program *program, void *const *inputs,
                            void *const *outputs, char *workspace, int64_t first, int64_t end);

#endif
