/* Finds the integer products in a graph of the QDQ form, which computes in floats between a
 * dequantising and a quantising. With scales s, t and u, and the sums of the integer product:
 *
 *     dequantize(a, s) @ dequantize(b, t)  becomes  sums * (s * t)
 *     quantize(sums * m + bias, u)         becomes  round(sums * (m / u) + bias / u) + zero
 *
 * Fusion then makes all of the second line the product's epilogue. */
#include "runtime/compiler/passes/rewrite/quantized.h"

/* Applies an opcode to each element of x, with y repeated along it. A unary one has x as its y. */
static rn_buffer *apply(rn_rewriter *r, rn_opcode opcode, rn_dtype dtype, rn_buffer *x,
                        rn_buffer *y) {
    if (r->status)
        return NULL;
    int64_t columns = y->operand.count;
    rn_view_set walk = {{2, {x->operand.count / columns, columns}},
                        {{.strides = {columns, 1}}, {.strides = {0, 1}}},
                        2};
    return rn_add_opcode(r, opcode, dtype, &walk, (rn_buffer *[]){x, y});
}

/* ---- Signs ---- */

/* Adds a conversion like that one, but from `x`, by another zero point, and with bytes of `dtype`.
 */
static rn_buffer *convert_by(rn_rewriter *r, const rn_step *like, rn_buffer *x, rn_buffer *zero,
                             rn_dtype dtype) {
    rn_kernel_desc desc = like->desc;
    rn_instr code[RN_MAX_CODE];
    for (int i = 0; i < desc.code_length; i++) {
        code[i] = desc.code[i];
        code[i].dtype = code[i].dtype == RN_F32 ? RN_F32 : (uint8_t)dtype;
    }
    desc.code = code;
    rn_operand result = {(rn_dtype)code[desc.code_length - 1].dtype,
                         rn_step_output(like)->operand.count};
    return rn_add_kernel(r, &desc, (rn_buffer *[]){x, like->operands[RN_SCALE], zero}, result);
}

/* Bytes that only pass from a quantising to its dequantising may be u8 or i8 alike, with a zero
 * point that differs by 128. They take the dtype that the device multiplies fastest. */
bool rn_choose_sign(rn_rewriter *r) {
    const rn_step *step = r->step;
    rn_dtype wanted = r->ir->devices->items[step->device]->activation_dtype;
    if (!wanted || !rn_kernel_converts(&step->desc, RN_DEQUANTIZE))
        return false;
    const rn_buffer *bytes = step->operands[RN_CONVERTED];
    const rn_step *quantize = rn_producer_nearby(r, bytes, RN_MAP);
    rn_affine first, second;
    if (!quantize || bytes->readers > 1 ||
        bytes->operand.dtype != (wanted == RN_U8 ? RN_I8 : RN_U8) ||
        !rn_kernel_converts(&quantize->desc, RN_QUANTIZE) ||
        !rn_find_affine(r, quantize->operands, &first) ||
        !rn_find_affine(r, step->operands, &second) || first.zero != second.zero)
        return false;
    float moved = (float)first.zero + (wanted == RN_U8 ? 128 : -128);
    rn_buffer *zero = NULL;
    r->status = rn_buffer_create_constant(r->ir, (rn_operand){RN_F32, 1}, &moved, NULL, &zero);
    rn_buffer *x = convert_by(r, quantize, quantize->operands[RN_CONVERTED], zero, wanted);
    return rn_replace_step(r, convert_by(r, step, x, zero, wanted));
}

/* ---- Products ---- */

typedef struct factor {
    rn_buffer *integers, *scale, *zero;
} factor;

/* Takes the integers behind all of a factor, in its layout, and the parameters of its columns, or
 * one of each if they are all the same. `columns` has been found over [rows..., columns]. */
static bool take_factor(rn_rewriter *r, const rn_buffer *floats, rn_quantized *columns,
                        int64_t count, factor *out) {
    rn_quantized all;
    rn_dtype dtype = columns->inputs[RN_CONVERTED]->operand.dtype;
    if (rn_dtype_size(dtype) > 1 || !rn_find_all_quantized(r, floats, &all) ||
        !rn_quantized_keep_inner(columns, count))
        return false;
    rn_quantized one = *columns;
    const rn_quantized *parameters = rn_quantized_keep_inner(&one, 1) ? &one : columns;
    rn_buffer *zero = rn_quantized_part(r, parameters, RN_ZERO_POINT);
    *out = (factor){rn_quantized_part(r, &all, RN_CONVERTED),
                    rn_quantized_part(r, parameters, RN_SCALE),
                    apply(r, RN_EW_CAST, dtype, zero, zero)};
    return !r->status;
}

/* Finds the right factor over [rows..., columns]. */
static bool find_weights(const rn_rewriter *r, int64_t columns, rn_quantized *out) {
    const rn_buffer *weights = r->step->operands[1];
    const rn_matmul_desc *p = &r->step->desc.matmul;
    if (r->step->desc.family == RN_CONV) {
        rn_shape shape = {2, {weights->operand.count / columns, columns}};
        return rn_find_quantized(r, weights, (rn_view_set){shape, {rn_view_dense(&shape)}, 1}, out);
    }
    return p->batch.rank + 2 <= RN_MAX_RANK &&
           rn_find_quantized(r, weights, rn_view_set_of_matrix(&p->b, &p->batch, p->k, p->n), out);
}

/* Each product of two bytes less their zero points is under 2^16, and the sums must fit in an i32.
 */
enum { LONGEST_SUM = 1 << 15 };

bool rn_multiply_integers(rn_rewriter *r) {
    const rn_step *step = r->step;
    rn_kernel_desc desc = step->desc;
    bool is_conv = desc.family == RN_CONV;
    int64_t columns = rn_product_rows(&desc).dims[1];
    int64_t length = is_conv ? step->operands[1]->operand.count / columns : desc.matmul.k;
    rn_quantized left, right;
    factor a, b;
    if (length > LONGEST_SUM || !rn_find_all_quantized(r, step->operands[0], &left) ||
        !find_weights(r, columns, &right) || !take_factor(r, step->operands[0], &left, 1, &a) ||
        !take_factor(r, step->operands[1], &right, columns, &b))
        return false;
    desc.family = is_conv ? RN_INTEGER_CONV : RN_INTEGER_MATMUL;
    desc.input_count = RN_INTEGER_INPUTS;
    rn_buffer *inputs[] = {a.integers, b.integers, a.zero, b.zero};
    rn_buffer *scales = apply(r, RN_EW_MUL, RN_F32, b.scale, a.scale);
    rn_buffer *sums =
        rn_add_kernel(r, &desc, inputs, (rn_operand){RN_I32, rn_step_output(step)->operand.count});
    return rn_replace_step(
        r, apply(r, RN_EW_MUL, RN_F32, apply(r, RN_EW_CAST, RN_F32, sums, sums), scales));
}

/* ---- Requantising ---- */

static bool is_cast_of_sums(const rn_rewriter *r, const rn_buffer *buffer) {
    const rn_step *cast = rn_producer_nearby(r, buffer, RN_MAP);
    return cast && rn_kernel_lone_opcode(&cast->desc) == RN_EW_CAST &&
           cast->operands[0]->operand.dtype == RN_I32 && cast->operands[0]->producer &&
           rn_family_is_integer_product(cast->operands[0]->producer->desc.family);
}

/* Gives buffer / divisor, by dividing the constants of the scale, the biases and the bounds that
 * lead to it from an integer product. NULL if something else does, or more than `most` steps. */
static rn_buffer *divided(rn_rewriter *r, const rn_buffer *buffer, rn_buffer *divisor, int most) {
    const rn_step *map =
        buffer->readers == 1 && most ? rn_producer_nearby(r, buffer, RN_MAP) : NULL;
    rn_opcode opcode = map ? rn_kernel_lone_opcode(&map->desc) : RN_EW_LOAD;
    if (opcode != RN_EW_MUL && opcode != RN_EW_ADD && opcode != RN_EW_MAX && opcode != RN_EW_MIN)
        return NULL;
    rn_buffer *inputs[] = {map->operands[0], map->operands[1]};
    int constant = inputs[1]->is_constant;
    if (!inputs[constant]->is_constant)
        return NULL;
    if (opcode != RN_EW_MUL)
        inputs[!constant] = divided(r, inputs[!constant], divisor, most - 1);
    else if (!is_cast_of_sums(r, inputs[!constant]))
        return NULL;
    if (!inputs[!constant])
        return NULL;
    inputs[constant] = apply(r, RN_EW_DIV, RN_F32, inputs[constant], divisor);
    return rn_add_kernel(r, &map->desc, inputs, buffer->operand);
}

bool rn_requantize(rn_rewriter *r) {
    enum { MOST_STEPS = 4 }; /* a scale, a bias and two bounds */
    const rn_step *step = r->step;
    rn_affine own;
    if (!rn_kernel_converts(&step->desc, RN_QUANTIZE) || !rn_find_affine(r, step->operands, &own))
        return false;
    rn_buffer *scaled =
        divided(r, step->operands[RN_CONVERTED], step->operands[RN_SCALE], MOST_STEPS);
    if (!scaled)
        return false;
    rn_view_set walk = rn_view_set_of_map(&step->desc);
    rn_buffer *rounded = rn_add_opcode(r, RN_EW_ROUND, RN_F32, &walk, &scaled);
    rn_buffer *shifted = apply(r, RN_EW_ADD, RN_F32, rounded, step->operands[RN_ZERO_POINT]);
    return rn_replace_step(
        r, apply(r, RN_EW_CAST, rn_step_output(step)->operand.dtype, shifted, shifted));
}
