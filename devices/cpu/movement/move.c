/* The kernels that only move data, as strided copies: transposes, slices and broadcasts, and the
 * assembly of pieces for concat and pad. */
#include "devices/cpu/movement/copy.h"

typedef struct move_kernel {
    rn_cpu_kernel base;
    rn_cpu_copy_plan copy;
} move_kernel;

static rn_status launch_move(const rn_kernel *base, rn_stream *stream, void *const *operands,
                             void *scratch) {
    (void)stream;
    (void)scratch;
    const move_kernel *kernel = (const move_kernel *)base;
    const rn_kernel_desc *desc = kernel->base.desc;
    void *from = operands[desc->code[0].slot], *to = operands[desc->input_count];
    if (to != from)
        rn_cpu_copy_run(&kernel->copy, kernel->base.cpu, to, from);
    return RN_OK;
}

static bool takes_move(rn_cpu *cpu, const rn_kernel_desc *desc, rn_constant *const *constants) {
    (void)cpu;
    (void)constants;
    return rn_kernel_is_move(desc);
}

static rn_status prepare_move(rn_cpu_kernel *kernel, rn_constant *const *constants) {
    (void)constants;
    const rn_kernel_desc *desc = kernel->desc;
    int input = desc->code[0].slot;
    rn_view dense = rn_view_dense(&desc->map);
    size_t size = rn_dtype_size(desc->operands[input].dtype);
    ((move_kernel *)kernel)->copy =
        rn_cpu_copy_prepare(kernel->threads, size, &desc->map, &desc->views[input], &dense);
    kernel->base.launch = launch_move;
    return RN_OK;
}

const rn_cpu_method rn_cpu_move_method = {"copy", sizeof(move_kernel), takes_move, prepare_move};

enum { MOST_FRACTIONS = 256 }; /* enough for any number of threads */

typedef struct assemble_kernel {
    rn_cpu_kernel base;
    rn_cpu_copy_plan *copies; /* one for each piece */
} assemble_kernel;

/* An item is the same fraction of every piece. Pieces that lie side by side share cache lines, and
 * this way one thread writes each line. */
static rn_fault assemble_fractions(const rn_cpu_call *call, int64_t first, int64_t end) {
    const assemble_kernel *kernel = call->kernel;
    const rn_kernel_desc *desc = kernel->base.desc;
    int64_t fractions = kernel->base.split.items;
    for (int i = 0; i < desc->piece_count; i++) {
        const rn_cpu_copy_plan *copy = &kernel->copies[i];
        int64_t blocks = copy->split.items;
        rn_cpu_copy_blocks(copy, kernel->base.isa, call->operands[desc->input_count],
                           call->operands[desc->pieces[i].input],
                           (blocks * first + i % fractions) / fractions,
                           (blocks * end + i % fractions) / fractions);
    }
    return RN_NO_FAULT;
}

static rn_status prepare_assemble(rn_cpu_kernel *kernel, rn_constant *const *constants) {
    (void)constants;
    const rn_kernel_desc *desc = kernel->desc;
    size_t size = rn_dtype_size(desc->operands[desc->input_count].dtype);
    rn_cpu_copy_plan *copies = RN_NEW(&kernel->arena, rn_cpu_copy_plan, desc->piece_count);
    if (!copies)
        return RN_OUT_OF_MEMORY;
    int64_t blocks = 0;
    double nanoseconds = 0;
    for (int i = 0; i < desc->piece_count; i++) {
        const rn_piece *piece = &desc->pieces[i];
        copies[i] =
            rn_cpu_copy_prepare(kernel->threads, size, &piece->shape, &piece->from, &piece->to);
        blocks += copies[i].split.items;
        nanoseconds += copies[i].split.nanoseconds;
    }
    ((assemble_kernel *)kernel)->copies = copies;
    rn_cpu_set_task(kernel, assemble_fractions, RN_MIN(blocks, MOST_FRACTIONS), nanoseconds);
    return RN_OK;
}

const rn_cpu_method rn_cpu_assemble_method = {"assemble", sizeof(assemble_kernel), NULL,
                                              prepare_assemble};
