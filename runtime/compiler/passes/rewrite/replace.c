/* Builds the replacement of a pattern that has been found. */
#include "runtime/compiler/passes/rewrite/match.h"

/* A buffer, read at each point of a shape that is as large as the result. */
typedef struct term {
    rn_buffer *buffer; /* NULL for a name that was not met, or after a failure */
    rn_shape shape;
    rn_view view;
} term;

typedef struct building {
    rn_rewriter *r;
    const rn_match *match;
    const uint8_t *next;
    int64_t count;  /* of the result */
    rn_dtype dtype; /* likewise */
    bool is_stuck;
} building;

static term whole(const building *b, rn_buffer *buffer) {
    return (term){buffer, {1, {b->count}}, {.strides = {1}}};
}

static term number(building *b, float value) {
    term t = {.shape = {1, {b->count}}};
    if (!b->r->status)
        b->r->status =
            rn_buffer_create_constant(b->r->ir, (rn_operand){RN_F32, 1}, &value, NULL, &t.buffer);
    return t;
}

static term named(building *b, rn_pattern_token name) {
    rn_use use = b->match->names[name - RN_T_X];
    rn_buffer *buffer = rn_match_buffer(b->match, name);
    if (!buffer)
        return whole(b, NULL);
    if (name == RN_T_X)
        return whole(b, rn_before_widening(b->r, buffer, b->dtype));
    rn_view_set walk = {use.step->desc.map, {use.step->desc.views[use.input]}, 1};
    rn_view_set spread = {b->match->frame, {rn_frame_spread(&b->match->frame)}, 1};
    if (rn_shape_count(&walk.shape) < b->count)
        b->is_stuck |= !rn_view_set_compose(&spread, 0, &walk);
    return (term){buffer, walk.shape, walk.views[0]};
}

static bool take_shape(term *t, const rn_shape *shape) {
    rn_view view;
    if (!rn_view_reshape(&t->view, &t->shape, shape, &view))
        return false;
    t->shape = *shape;
    t->view = view;
    return true;
}

/* Along an axis where both are broadcast, so is the result. A unary op has x as its y too. */
static term add_map(building *b, rn_opcode opcode, rn_dtype dtype, term x, term y) {
    rn_view_set walk = {x.shape, {x.view, y.view}, 2};
    for (int axis = 0; axis < x.shape.rank; axis++)
        if (!x.view.strides[axis] && !y.view.strides[axis])
            walk.shape.dims[axis] = 1;
    rn_buffer *result =
        rn_add_opcode(b->r, opcode, dtype, &walk, (rn_buffer *[]){x.buffer, y.buffer});
    return (term){result, x.shape, rn_view_broadcast(&walk.shape, &x.shape)};
}

static term cast(building *b, term x, rn_dtype dtype) {
    return x.buffer && x.buffer->operand.dtype != dtype ? add_map(b, RN_EW_CAST, dtype, x, x) : x;
}

/* The numbers of a replacement are f32, and so is whatever they meet. */
static term apply(building *b, rn_opcode opcode, term x, term y) {
    if (x.buffer && y.buffer && x.buffer->operand.dtype != y.buffer->operand.dtype) {
        x = cast(b, x, RN_F32);
        y = cast(b, y, RN_F32);
    }
    if (!x.buffer || !y.buffer)
        return x;
    b->is_stuck |= !take_shape(&y, &x.shape) && !take_shape(&x, &y.shape);
    return b->is_stuck ? x : add_map(b, opcode, x.buffer->operand.dtype, x, y);
}

static term normalized(building *b, rn_normalization normalization) {
    term input = named(b, RN_T_X);
    bool is_ready = input.buffer && input.buffer->operand.dtype == b->dtype;
    rn_buffer *x = is_ready ? input.buffer : cast(b, input, RN_F32).buffer;
    rn_buffer *epsilon = rn_match_buffer(b->match, RN_T_EPSILON);
    const int64_t *frame = b->match->frame.dims;
    rn_kernel_desc desc = {.family = RN_NORMALIZE,
                           .input_count = 1,
                           .axis = {.outer = frame[0],
                                    .length = frame[1],
                                    .inner = frame[2],
                                    .normalization = normalization}};
    if (epsilon)
        rn_known_number(b->r, epsilon, &desc.axis.epsilon);
    return whole(b, x ? rn_add_kernel(b->r, &desc, &x, x->operand) : NULL);
}

static term product_times(building *b, term scale) {
    const rn_buffer *old = rn_match_buffer(b->match, RN_T_PRODUCT);
    const rn_step *product = old->producer;
    rn_shape rows = rn_product_rows(&product->desc);
    b->is_stuck |= !take_shape(&scale, &rows);
    term weights = {.buffer = product->operands[1]};
    bool is_transposed = product->desc.family == RN_MATMUL && product->desc.matmul.b.transposed;
    weights.shape.rank = 2;
    weights.shape.dims[is_transposed] = weights.buffer->operand.count / rows.dims[1];
    weights.shape.dims[!is_transposed] = rows.dims[1];
    weights.view = rn_view_dense(&weights.shape);
    term per_column = {scale.buffer, weights.shape, {.offset = scale.view.offset}};
    per_column.view.strides[!is_transposed] = scale.view.strides[1];
    rn_buffer *inputs[] = {product->operands[0], apply(b, RN_EW_MUL, weights, per_column).buffer};
    return whole(b, rn_add_kernel(b->r, &product->desc, inputs, old->operand));
}

static term build(building *b) {
    int token = *b->next++, arity = rn_pattern_token_arity(token);
    if (token >= RN_T_NUMBER)
        return number(b, (float)rn_pattern_numbers[token - RN_T_NUMBER]);
    if (token >= RN_T_NORMALIZED)
        return normalized(b, (rn_normalization)(token - RN_T_NORMALIZED));
    if (!arity)
        return named(b, (rn_pattern_token)token);
    term x = build(b);
    if (token == RN_T_PRODUCT_TIMES)
        return product_times(b, x);
    return apply(b, (rn_opcode)token, x, arity == 2 ? build(b) : x);
}

bool rn_replace_pattern(rn_rewriter *r) {
    rn_operand result = rn_step_output(r->step)->operand;
    if (!rn_dtype_in(result.dtype, RN_FLOATS) || result.dtype == RN_F64)
        return false;
    /* No pattern ends in f64, so one whose last step is in that ends with the cast after it. */
    const rn_step *last = r->step;
    if (rn_cast_nearby(r, rn_step_output(last)) && last->operands[0]->operand.dtype == RN_F64)
        last = rn_producer_nearby(r, last->operands[0], RN_MAP);
    int root = last ? (int)rn_kernel_lone_opcode(&last->desc) : RN_EW_LOAD;
    for (const rn_pattern_rule *f = rn_pattern_rules; f->pattern; f++) {
        rn_match match;
        const uint8_t *first = f->pattern;
        while (*first == RN_T_EITHER)
            first++;
        if (*first != root || !rn_match_find(r, f->pattern, &match))
            continue;
        building b = {r, &match, f->replacement, result.count, result.dtype, false};
        term replacement = cast(&b, build(&b), result.dtype);
        return !b.is_stuck && rn_replace_step(r, replacement.buffer);
    }
    return false;
}
