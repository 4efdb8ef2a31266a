/* A pattern matcher for epilogues, which follows the product through the instructions that use it.
 * For relu(x @ w + b):
 *
 *     r0 = LOAD 0       the product
 *     r1 = LOAD 2       the same for every row
 *     r2 = ADD r0, r1   matched: the bias
 *     r3 = CONST 0
 *     r4 = MAX r2, r3   matched: the lower bound
 *          STORE r4     nothing is left, so the match is whole */
#include "ops/epilogue.h"

#include <float.h>
#include <math.h>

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

/* The order of two additions changes their rounding, so usually only one matches: the bias, then
 * the residual. The bounds may come in either order. */
static void match_bias_clamp(matcher *m, bool in_any_order, rn_bias_clamp *out) {
    const rn_instr *bias = match(m, RN_EW_ADD, is_bias);
    const rn_instr *residual = match(m, RN_EW_ADD, is_residual);
    if (!bias && in_any_order)
        bias = match(m, RN_EW_ADD, is_bias);
    const rn_instr *first_high = match(m, RN_EW_MIN, is_f32_constant);
    const rn_instr *low = match(m, RN_EW_MAX, is_f32_constant);
    const rn_instr *high = first_high ? first_high : match(m, RN_EW_MIN, is_f32_constant);
    out->bias = bias ? bias->slot : 0;
    out->residual = residual ? residual->slot : 0;
    out->has_low = low;
    out->has_high = high;
    if (low)
        out->low = (float)low->constant.f;
    if (high)
        out->high = (float)high->constant.f;
    /* If the bounds cross, the one that is applied last wins, and here that is `high`. */
    if (first_high)
        out->high = RN_MAX(out->high, out->low);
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

static rn_bias_clamp match_epilogue(const rn_kernel_desc *desc, int64_t columns,
                                    bool in_any_order) {
    int64_t rows = desc->operands[desc->input_count].count / columns;
    matcher m = {.desc = desc, .shape = {2, {rows, columns}}, .value = find_product(desc)};
    rn_bias_clamp out = {
        .low = -INFINITY, .high = INFINITY, .value = -1, .is_whole = !desc->code_length};
    if (m.value < 0)
        return out;
    match_bias_clamp(&m, in_any_order, &out);
    out.value = m.value;
    out.is_whole = desc->code[desc->code_length - 1].args[0] == m.value;
    return out;
}

rn_bias_clamp rn_match_bias_clamp(const rn_kernel_desc *desc, int64_t columns) {
    return match_epilogue(desc, columns, false);
}

bool rn_match_bias_relu(const rn_kernel_desc *desc, rn_bias_clamp *out) {
    bool has_rows =
        desc->family == RN_MATMUL || desc->family == RN_CONV || desc->family == RN_NARROW_MATMUL;
    *out = match_epilogue(desc, has_rows ? rn_product_rows(desc).dims[1] : 1, true);
    return out->is_whole && (has_rows || !desc->code_length) && !out->has_high &&
           (!out->has_low || out->low == 0);
}

/* ---- A pool after a convolution ---- */

static bool halves(const rn_window *pool, const rn_window *convolution) {
    return pool->size == 2 && pool->stride == 2 && pool->dilation == 1 && pool->pad_before == 0 &&
           pool->input == convolution->output && 2 * pool->output <= pool->input;
}

bool rn_pool_halves(const rn_kernel_desc *convolution, const rn_kernel_desc *pool) {
    const rn_image_desc *windows = &pool->image;
    return convolution->family == RN_CONV && !windows->average && !pool->code_length &&
           !pool->prologue.length && windows->batch == convolution->image.batch &&
           halves(&windows->rows, &convolution->image.rows) &&
           halves(&windows->columns, &convolution->image.columns);
}

rn_kernel_desc rn_absorb_pool(const rn_kernel_desc *convolution, const rn_kernel_desc *pool,
                              rn_operand *operands) {
    rn_kernel_desc both = *convolution;
    for (int i = 0; i < convolution->input_count; i++)
        operands[i] = convolution->operands[i];
    operands[convolution->input_count] = pool->operands[1];
    both.operands = operands;
    both.image.rows.output = 2 * pool->image.rows.output;
    both.image.columns.output = 2 * pool->image.columns.output;
    return both;
}
