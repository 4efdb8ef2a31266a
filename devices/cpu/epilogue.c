/* Recognises clamp(product + bias + residual), and runs any other epilogue as a program. */
#include "devices/cpu/epilogue.h"

#include <math.h>

#include "ops/view.h"

/* Walks back from the STORE. */
typedef struct matcher {
    const rn_kernel_desc *desc;
    rn_shape shape;
    const rn_instr *at;
} matcher;

typedef bool operand_test(const matcher *m, const rn_instr *instr);

static bool is_number(const matcher *m, const rn_instr *instr) {
    (void)m;
    return instr->opcode == RN_EW_CONST && !isnan(instr->constant.f);
}

static bool loads_rows(const matcher *m, const rn_instr *instr, int64_t row_stride) {
    if (instr->opcode != RN_EW_LOAD || instr->slot == 0) return false;
    const int64_t *strides = m->desc->views[instr->slot].strides;
    return (m->shape.dims[0] == 1 || strides[0] == row_stride) &&
           (m->shape.dims[1] == 1 || strides[1] == 1);
}

static bool is_bias(const matcher *m, const rn_instr *instr) { return loads_rows(m, instr, 0); }

static bool is_residual(const matcher *m, const rn_instr *instr) {
    return loads_rows(m, instr, m->shape.dims[1]);
}

/* Steps over `opcode` if one of its operands passes the test, and returns that operand. */
static const rn_instr *peel(matcher *m, rn_opcode opcode, operand_test *test) {
    for (int side = 0; side < 2 && m->at->opcode == opcode; side++) {
        const rn_instr *operand = &m->desc->code[m->at->args[side]];
        if (!test(m, operand)) continue;
        m->at = &m->desc->code[m->at->args[!side]];
        return operand;
    }
    return NULL;
}

/* The order of two bounds matters only if they cross. The order of the two sums changes their
 * rounding, so only one order is left to the microkernels. */
static bool recognise(const rn_kernel_desc *desc, const rn_shape *shape, rn_epilogue *out) {
    matcher m = {desc, *shape, &desc->code[desc->code[desc->code_length - 1].args[0]]};
    const rn_instr *high = peel(&m, RN_EW_MIN, is_number), *low = peel(&m, RN_EW_MAX, is_number);
    const rn_instr *inner_high = high ? NULL : peel(&m, RN_EW_MIN, is_number);
    const rn_instr *residual = peel(&m, RN_EW_ADD, is_residual),
                   *bias = peel(&m, RN_EW_ADD, is_bias);
    if (m.at->opcode != RN_EW_LOAD || m.at->slot != 0 || rn_kernel_can_fault(desc)) return false;
    out->bias = bias ? bias->slot : 0;
    out->residual = residual ? residual->slot : 0;
    out->finish = (rn_finish){.clamp = low || high,
                              .low = low ? low->constant.f : -INFINITY,
                              .high = high ? high->constant.f : INFINITY};
    if (inner_high) out->finish.high = RN_MAX(inner_high->constant.f, out->finish.low);
    return true;
}

rn_status rn_epilogue_prepare(rn_cpu_kernel *kernel, int64_t columns, bool microkernels,
                              rn_epilogue *out) {
    const rn_kernel_desc *desc = kernel->desc;
    rn_shape shape = {2, {desc->operands[desc->input_count].count / columns, columns}};
    *out = (rn_epilogue){.columns = columns};
    if (!desc->code_length || (microkernels && recognise(desc, &shape, out))) return RN_OK;
    rn_view views[RN_MAX_MAP_INPUTS] = {rn_view_dense(&shape)};
    for (int i = 2; i < desc->input_count; i++) views[i] = desc->views[i];
    out->program = RN_NEW(&kernel->arena, rn_program, 1);
    if (!out->program) return RN_OUT_OF_MEMORY;
    RN_TRY(rn_program_compile(kernel, &shape, views, out->program));
    kernel->workspace_bytes = out->program->workspace_bytes;
    return RN_OK;
}

rn_fault rn_epilogue_run(const rn_epilogue *epilogue, const rn_cpu_call *call, rn_region region) {
    if (!epilogue->program) return RN_NO_FAULT;
    int input_count = ((const rn_cpu_kernel *)call->kernel)->desc->input_count;
    void *inputs[RN_MAX_MAP_INPUTS] = {call->operands[input_count]};
    for (int i = 2; i < input_count; i++) inputs[i] = call->operands[i];
    int64_t first = region.row * epilogue->columns + region.column;
    if (region.columns == epilogue->columns) region.columns *= region.rows, region.rows = 1;
    rn_fault fault = RN_NO_FAULT;
    for (int64_t i = 0; i < region.rows; i++, first += epilogue->columns)
        fault =
            rn_greater_fault(fault, rn_program_run(epilogue->program, inputs, inputs,
                                                   call->workspace, first, first + region.columns));
    return fault;
}
