/* Epilogue fusion. The microkernel applies what ops/epilogue.h matches before it stores a tile, and
 * the elementwise interpreter runs whatever is left on each finished block.
 *
 * In tanh(x @ w + b) the match ends at the addition. That instruction is then replaced by LOAD 0,
 * since the output already holds its value, and the program is the one loop of tanh. */
#include "devices/cpu/gemm/epilogue.h"

#include <math.h>

#include "devices/cpu/movement/copy.h"
#include "ops/epilogue.h"
#include "ops/view.h"

/* Rows are gathered only if at least this many fit in a chunk. */
enum { MIN_GATHERED_ROWS = 4 };

/* Compiles what the microkernel does not apply. It reads the product from the output. */
static rn_status compile_rest(rn_cpu_kernel *kernel, const rn_kernel_desc *rest,
                              const rn_shape *shape, rn_cpu_epilogue *out) {
    rn_view views[RN_MAX_MAP_INPUTS] = {rn_view_dense(shape)};
    for (int i = 2; i < rest->input_count; i++)
        views[i] = rest->views[i];
    rn_cpu_program *program = out->program = RN_NEW(&kernel->arena, rn_cpu_program, 1);
    if (!program)
        return RN_OUT_OF_MEMORY;
    RN_TRY(rn_cpu_program_compile(kernel, rest, shape, views, program));
    kernel->workspace_bytes = program->workspace_bytes;
    out->reads_only_product = program->input_count == 1 && program->inputs->slot == 0;
    if (!out->reads_only_product)
        return RN_OK;
    if (program->step_count == 1 && !program->temporary_count)
        out->loop = program->steps->loop;
    else
        out->row_buffer =
            rn_cpu_reserve_workspace(kernel, (size_t)program->chunk_size * program->inputs->size);
    return RN_OK;
}

rn_status rn_cpu_epilogue_prepare(rn_cpu_kernel *kernel, int64_t columns, bool can_fuse,
                                  rn_cpu_epilogue *out) {
    const rn_kernel_desc *desc = kernel->desc;
    *out =
        (rn_cpu_epilogue){.columns = columns, .bias_clamp = {.low = -INFINITY, .high = INFINITY}};
    if (!desc->code_length)
        return RN_OK;
    int64_t rows = desc->operands[desc->input_count].count / columns;
    rn_shape shape = {2, {rows, columns}};
    rn_bias_clamp m = rn_match_bias_clamp(desc, columns);
    if (!can_fuse || m.value < 0 || rn_kernel_can_fault(desc))
        return compile_rest(kernel, desc, &shape, out);

    out->bias = m.bias;
    out->residual = m.residual;
    out->bias_clamp = (rn_cpu_bias_clamp){
        .has_low = m.has_low, .has_high = m.has_high, .low = m.low, .high = m.high};
    if (m.is_whole)
        return RN_OK;
    /* The matched instructions become dead code, which the compiler drops. */
    rn_instr code[RN_MAX_CODE];
    memcpy(code, desc->code, (size_t)desc->code_length * sizeof *code);
    code[m.value] = (rn_instr){.opcode = RN_EW_LOAD, .dtype = code[m.value].dtype};
    rn_kernel_desc rest = *desc;
    rest.code = code;
    return compile_rest(kernel, &rest, &shape, out);
}

/* Copies several short rows into one chunk and back, so that each of the program's loops gets
 * enough elements to repay its call. */
static rn_fault run_on_gathered_rows(const rn_cpu_epilogue *epilogue, const rn_cpu_call *call,
                                     char *rows, const rn_cpu_rect *rect) {
    const rn_cpu_program *program = epilogue->program;
    size_t size = program->output_sizes[0];
    rn_cpu_strided_2d chunk = {call->workspace + epilogue->row_buffer, rect->columns, 1};
    int64_t rows_per_chunk = program->chunk_size / rect->columns;
    rn_fault fault = RN_NO_FAULT;
    for (int64_t i = 0; i < rect->rows; i += rows_per_chunk) {
        rn_cpu_strided_2d result = {rn_cpu_element(rows, i * epilogue->columns, size),
                                    epilogue->columns, 1};
        int64_t count = RN_MIN(rect->rows - i, rows_per_chunk);
        rn_cpu_copy_2d(program->isa, size, chunk, result, count, rect->columns);
        rn_fault found = rn_cpu_program_run(program, &chunk.data, &chunk.data, call->workspace, 0,
                                            count * rect->columns);
        fault = rn_cpu_greater_fault(fault, found);
        rn_cpu_copy_2d(program->isa, size, result, chunk, count, rect->columns);
    }
    return fault;
}

rn_fault rn_cpu_epilogue_run(const rn_cpu_epilogue *epilogue, const rn_cpu_call *call,
                             const rn_cpu_rect *rect) {
    const rn_cpu_program *program = epilogue->program;
    if (!program)
        return RN_NO_FAULT;
    int input_count = ((const rn_cpu_kernel *)call->kernel)->desc->input_count;
    size_t size = program->output_sizes[0];
    int64_t first = rect->row * epilogue->columns + rect->column;
    char *row = rn_cpu_element(call->operands[input_count], first, size);
    /* Whole rows are contiguous, so they run as one long row. */
    bool whole_rows = rect->columns == epilogue->columns;
    int64_t rows = whole_rows ? 1 : rect->rows;
    int64_t columns = whole_rows ? rect->rows * rect->columns : rect->columns;
    rn_fault fault = RN_NO_FAULT;
    if (epilogue->loop) {
        for (int64_t i = 0; i < rows; i++) {
            void *values = rn_cpu_element(row, i * epilogue->columns, size);
            rn_fault found = epilogue->loop(values, values, values, values, columns);
            fault = rn_cpu_greater_fault(fault, found);
        }
        return fault;
    }
    if (epilogue->reads_only_product && rows > 1 &&
        MIN_GATHERED_ROWS * columns <= program->chunk_size)
        return run_on_gathered_rows(epilogue, call, row, rect);
    /* The output is both the program's input 0 and its only output. */
    void *inputs[RN_MAX_MAP_INPUTS] = {call->operands[input_count]};
    for (int i = 2; i < input_count; i++)
        inputs[i] = call->operands[i];
    for (int64_t i = 0; i < rows; i++, first += epilogue->columns) {
        rn_fault found =
            rn_cpu_program_run(program, inputs, inputs, call->workspace, first, first + columns);
        fault = rn_cpu_greater_fault(fault, found);
    }
    return fault;
}
