/* Gives the microkernels as much of an epilogue as is clamp(product + bias + residual), and runs
 * the rest as a program. */
#include "devices/cpu/gemm/epilogue.h"

#include <float.h>
#include <math.h>

#include "devices/cpu/movement/copy.h"
#include "ops/view.h"

/* Walks on from the product. */
typedef struct matcher {
    const rn_kernel_desc *desc;
    rn_shape shape;
    int at;
} matcher;

typedef bool operand_test(const matcher *m, const rn_instr *instr);

static bool is_number(const matcher *m, const rn_instr *instr) {
    (void)m;
    return instr->opcode == RN_EW_CONST && fabs(instr->constant.f) <= FLT_MAX &&
           (float)instr->constant.f == instr->constant.f;
}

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

/* Steps over the one instruction that reads the value so far, if that is `opcode` and its other
 * operand passes the test. Returns that operand. */
static const rn_instr *take(matcher *m, rn_opcode opcode, operand_test *test) {
    const rn_instr *code = m->desc->code, *operand = NULL;
    int readers = 0, reader = 0;
    for (int i = m->at + 1; i < m->desc->code_length; i++)
        for (int side = 0; side < rn_opcodes[code[i].opcode].arity; side++) {
            if (code[i].args[side] != m->at)
                continue;
            readers++;
            reader = i;
            if (code[i].opcode == opcode)
                operand = &code[code[i].args[!side]];
        }
    if (readers != 1 || !operand || !test(m, operand))
        return NULL;
    m->at = reader;
    return operand;
}

/* The order of two bounds matters only if they cross. The order of the two sums changes their
 * rounding, so the microkernels take only their own. */
static void take_finish(matcher *m, rn_cpu_epilogue *out) {
    const rn_instr *bias = take(m, RN_EW_ADD, is_bias), *residual = take(m, RN_EW_ADD, is_residual);
    const rn_instr *early = take(m, RN_EW_MIN, is_number), *low = take(m, RN_EW_MAX, is_number);
    const rn_instr *high = early ? early : take(m, RN_EW_MIN, is_number);
    rn_cpu_bias_clamp *finish = &out->finish;
    out->bias = bias ? bias->slot : 0;
    out->residual = residual ? residual->slot : 0;
    finish->has_low = low;
    finish->has_high = high;
    if (low)
        finish->low = (float)low->constant.f;
    if (high)
        finish->high = (float)high->constant.f;
    if (early)
        finish->high = RN_MAX(finish->high, finish->low);
}

/* The register that loads the product, or -1 unless there is just one. */
static int find_product(const rn_kernel_desc *desc) {
    int found = -1, count = 0;
    for (int i = 0; i < desc->code_length; i++)
        if (desc->code[i].opcode == RN_EW_LOAD && desc->code[i].slot == 0) {
            found = i;
            count++;
        }
    return count == 1 ? found : -1;
}

rn_status rn_cpu_epilogue_prepare(rn_cpu_kernel *kernel, int64_t columns, bool microkernels,
                                  rn_cpu_epilogue *out) {
    rn_kernel_desc rest = *kernel->desc;
    matcher m = {kernel->desc,
                 {2, {rest.operands[rest.input_count].count / columns, columns}},
                 find_product(&rest)};
    *out = (rn_cpu_epilogue){.columns = columns, .finish = {.low = -INFINITY, .high = INFINITY}};
    if (!rest.code_length)
        return RN_OK;
    rn_instr code[RN_MAX_CODE];
    rest.code = memcpy(code, rest.code, (size_t)rest.code_length * sizeof *code);
    if (microkernels && m.at >= 0 && !rn_kernel_can_fault(&rest)) {
        take_finish(&m, out);
        if (code[rest.code_length - 1].args[0] == m.at)
            return RN_OK;
        code[m.at] = (rn_instr){.opcode = RN_EW_LOAD, .dtype = code[m.at].dtype};
    }
    rn_view views[RN_MAX_MAP_INPUTS] = {rn_view_dense(&m.shape)};
    for (int i = 2; i < rest.input_count; i++)
        views[i] = rest.views[i];
    rn_cpu_program *program = out->program = RN_NEW(&kernel->arena, rn_cpu_program, 1);
    if (!program)
        return RN_OUT_OF_MEMORY;
    RN_TRY(rn_cpu_program_compile(kernel, &rest, &m.shape, views, program));
    kernel->workspace_bytes = program->workspace_bytes;
    out->reads_only_product = program->input_count == 1 && program->inputs->slot == 0;
    if (out->reads_only_product && program->step_count == 1 && !program->other_count)
        out->loop = program->steps->loop;
    else if (out->reads_only_product)
        out->tile = rn_cpu_reserve_workspace(kernel, (size_t)program->tile * program->inputs->size);
    return RN_OK;
}

/* Short rows are put together in a tile, so that each of the program's loops has enough to do. */
static rn_fault run_together(const rn_cpu_epilogue *epilogue, const rn_cpu_call *call, char *rows,
                             const rn_cpu_rect *region) {
    const rn_cpu_program *program = epilogue->program;
    size_t size = program->output_sizes[0];
    rn_cpu_strided_2d tile = {call->workspace + epilogue->tile, region->columns, 1};
    rn_fault fault = RN_NO_FAULT;
    for (int64_t i = 0, together = program->tile / region->columns; i < region->rows;
         i += together) {
        rn_cpu_strided_2d result = {rn_cpu_element(rows, i * epilogue->columns, size),
                                    epilogue->columns, 1};
        int64_t count = RN_MIN(region->rows - i, together);
        rn_cpu_copy_2d(program->isa, size, tile, result, count, region->columns);
        fault = rn_cpu_greater_fault(fault, rn_cpu_program_run(program, &tile.data, &tile.data,
                                                               call->workspace, 0,
                                                               count * region->columns));
        rn_cpu_copy_2d(program->isa, size, result, tile, count, region->columns);
    }
    return fault;
}

rn_fault rn_cpu_epilogue_run(const rn_cpu_epilogue *epilogue, const rn_cpu_call *call,
                             const rn_cpu_rect *region) {
    const rn_cpu_program *program = epilogue->program;
    if (!program)
        return RN_NO_FAULT;
    int input_count = ((const rn_cpu_kernel *)call->kernel)->desc->input_count;
    size_t size = program->output_sizes[0];
    int64_t first = region->row * epilogue->columns + region->column;
    char *row = rn_cpu_element(call->operands[input_count], first, size);
    bool whole_rows = region->columns == epilogue->columns;
    int64_t rows = whole_rows ? 1 : region->rows;
    int64_t columns = whole_rows ? region->rows * region->columns : region->columns;
    rn_fault fault = RN_NO_FAULT;
    if (epilogue->loop) {
        for (int64_t i = 0; i < rows; i++) {
            void *values = rn_cpu_element(row, i * epilogue->columns, size);
            fault = rn_cpu_greater_fault(fault,
                                         epilogue->loop(values, values, values, values, columns));
        }
        return fault;
    }
    if (epilogue->reads_only_product && rows > 1 && 4 * columns <= program->tile)
        return run_together(epilogue, call, row, region);
    void *inputs[RN_MAX_MAP_INPUTS] = {call->operands[input_count]};
    for (int i = 2; i < input_count; i++)
        inputs[i] = call->operands[i];
    for (int64_t i = 0; i < rows; i++, first += epilogue->columns)
        fault =
            rn_cpu_greater_fault(fault, rn_cpu_program_run(program, inputs, inputs, call->workspace,
                                                           first, first + columns));
    return fault;
}
