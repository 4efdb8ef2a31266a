/* Epilogue fusion. A pattern matcher finds the longest start of the epilogue that has the form
 * clamp(product + bias + residual), which the microkernel applies before it stores a tile. The
 * elementwise interpreter runs whatever is left on each finished block. For relu(x @ w + b):
 *
 *     r0 = LOAD 0       the product
 *     r1 = LOAD 2       the same for every row
 *     r2 = ADD r0, r1   matched: the bias
 *     r3 = CONST 0
 *     r4 = MAX r2, r3   matched: the lower bound
 *          STORE r4     nothing is left, so there is no program
 *
 * With tanh in place of relu the match ends at r2. That instruction is then replaced by LOAD 0,
 * since the output already holds its value, and the program is the one loop of tanh. */
#include "devices/cpu/gemm/epilogue.h"

#include <float.h>
#include <math.h>

#include "devices/cpu/movement/copy.h"
#include "ops/view.h"

/* Rows are gathered only if at least this many fit in a chunk. */
enum { MIN_GATHERED_ROWS = 4 };

/* Follows the product through the instructions that use it. */
typedef struct matcher {
    const rn_kernel_desc *desc;
    rn_shape shape; /* of the result */
    int value;      /* the register that the match has reached */
} matcher;

typedef bool operand_test(const matcher *m, const rn_instr *instr);

static bool is_f32_constant(const matcher *m, const rn_instr *instr) {
    (void)m;
    return instr->opcode == RN_EW_CONST && fabs(instr->constant.f) <= FLT_MAX &&
           (float)instr->constant.f == instr->constant.f;
}

/* Whether the instruction loads another input, whose rows are dense and `row_stride` apart. */
static bool loads_rows(const matcher *m, const rn_instr *instr, int64_t row_stride) {
    if (instr->opcode != RN_EW_LOAD || instr->slot == 0)
        return false;
    const int64_t *strides = m->desc->views[instr->slot].strides;
    return (m->shape.dims[0] == 1 || strides[0] == row_stride) &&
           (m->shape.dims[1] == 1 || strides[1] == 1);
}

static bool is_bias(const matcher *m, const rn_instr *instr) {
    return loads_rows(m, instr, 0);
}

static bool is_residual(const matcher *m, const rn_instr *instr) {
    return loads_rows(m, instr, m->shape.dims[1]);
}

/* Advances the match if exactly one instruction reads the value, its opcode is `opcode`, and its
 * other operand passes the test. Returns that operand, or NULL. */
static const rn_instr *match(matcher *m, rn_opcode opcode, operand_test *test) {
    const rn_instr *code = m->desc->code, *operand = NULL;
    int readers = 0, reader = 0;
    for (int i = m->value + 1; i < m->desc->code_length; i++)
        for (int side = 0; side < rn_opcodes[code[i].opcode].arity; side++) {
            if (code[i].args[side] != m->value)
                continue;
            readers++;
            reader = i;
            if (code[i].opcode == opcode)
                operand = &code[code[i].args[!side]];
        }
    if (readers != 1 || !operand || !test(m, operand))
        return NULL;
    m->value = reader;
    return operand;
}

/* The order of two additions changes their rounding, so only the microkernel's order matches: the
 * bias, then the residual. The bounds may come in either order. */
static void match_bias_clamp(matcher *m, rn_cpu_epilogue *out) {
    const rn_instr *bias = match(m, RN_EW_ADD, is_bias);
    const rn_instr *residual = match(m, RN_EW_ADD, is_residual);
    const rn_instr *first_high = match(m, RN_EW_MIN, is_f32_constant);
    const rn_instr *low = match(m, RN_EW_MAX, is_f32_constant);
    const rn_instr *high = first_high ? first_high : match(m, RN_EW_MIN, is_f32_constant);
    rn_cpu_bias_clamp *bias_clamp = &out->bias_clamp;
    out->bias = bias ? bias->slot : 0;
    out->residual = residual ? residual->slot : 0;
    bias_clamp->has_low = low;
    bias_clamp->has_high = high;
    if (low)
        bias_clamp->low = (float)low->constant.f;
    if (high)
        bias_clamp->high = (float)high->constant.f;
    /* If the bounds cross, the one that is applied last wins, and the microkernel applies `high`
     * last. */
    if (first_high)
        bias_clamp->high = RN_MAX(bias_clamp->high, bias_clamp->low);
}

/* The register that loads the product, or -1 unless exactly one does. */
static int find_product(const rn_kernel_desc *desc) {
    int found = -1, count = 0;
    for (int i = 0; i < desc->code_length; i++)
        if (desc->code[i].opcode == RN_EW_LOAD && desc->code[i].slot == 0) {
            found = i;
            count++;
        }
    return count == 1 ? found : -1;
}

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
    matcher m = {.desc = desc, .shape = {2, {rows, columns}}, .value = find_product(desc)};
    if (!can_fuse || m.value < 0 || rn_kernel_can_fault(desc))
        return compile_rest(kernel, desc, &m.shape, out);

    match_bias_clamp(&m, out);
    const rn_instr *store = &desc->code[desc->code_length - 1];
    if (store->args[0] == m.value)
        return RN_OK;
    /* The matched instructions become dead code, which the compiler drops. */
    rn_instr code[RN_MAX_CODE];
    memcpy(code, desc->code, (size_t)desc->code_length * sizeof *code);
    code[m.value] = (rn_instr){.opcode = RN_EW_LOAD, .dtype = code[m.value].dtype};
    rn_kernel_desc rest = *desc;
    rest.code = code;
    return compile_rest(kernel, &rest, &m.shape, out);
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
