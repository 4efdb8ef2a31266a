/* Lays out the operands of an attention with random strides, and fills its masks. */
#include "tests/support/attention_case.h"

#include <math.h>

#include "ops/attention.h"

/* Stores [batch, heads, tokens, columns] with the heads or the tokens outermost, and with gaps. */
static int64_t lay_out(kernel_case *c, rn_shape shape, int64_t gap, rn_view *out) {
    int outer = (int)case_between(c, 1, 2);
    int inner = 3 - outer;
    *out = (rn_view){.offset = gap, .strides[3] = 1};
    out->strides[inner] = shape.dims[3] + gap;
    out->strides[outer] = out->strides[inner] * shape.dims[inner];
    out->strides[0] = out->strides[outer] * shape.dims[outer];
    return gap + out->strides[0] * shape.dims[0];
}

static void add_heads(kernel_case *c, const attention_form *p, int64_t heads, int64_t tokens,
                      int64_t size) {
    rn_shape shape = {4, {c->desc.attention.batch.dims[0], heads, tokens, size}};
    int64_t gap = p->is_ragged ? 3 : 8 * case_between(c, 0, 1);
    int64_t count = lay_out(c, shape, gap, &c->views[c->desc.input_count]);
    case_add_input(c, p->dtype, count, VALUES_UNIT);
}

/* A third of its elements are `hidden`, and so is the whole of every fourth row. */
static void add_mask(kernel_case *c, rn_dtype dtype, double hidden, rn_attention_mask how) {
    rn_attention_desc *a = &c->desc.attention;
    rn_shape scores = {4, {a->batch.dims[0], a->heads, a->queries, a->keys}};
    rn_shape own = scores;
    for (int axis = 0; axis < 3; axis++)
        own.dims[axis] = case_one_in(c, 3) ? 1 : own.dims[axis];
    int input = case_add_input(c, dtype, rn_shape_count(&own), VALUES_UNIT);
    c->views[input] = rn_view_broadcast(&own, &scores);
    a->masks[input - RN_FIRST_MASK] = how;
    for (int64_t i = 0; i < rn_shape_count(&own); i++) {
        bool hides = i / a->keys % 4 == 1 || case_one_in(c, 3);
        if (dtype == RN_BOOL)
            ((uint8_t *)c->inputs[input])[i] = hides == how.inverted ? 2 : 0;
        else if (hides)
            rn_scalar_store(dtype, c->inputs[input], i, (rn_scalar){.f = hidden});
    }
}

static void add_masks(kernel_case *c, const attention_form *p) {
    const rn_attention_mask added = {.combine = RN_EW_ADD};
    rn_attention_desc *a = &c->desc.attention;
    a->literal = p->masking >= FILLED;
    a->causal = !a->literal && case_one_in(c, 2);
    a->zeroes_nan = p->masking == GUARDED;
    if (p->masking == BOOLEAN)
        add_mask(c, RN_BOOL, 0, (rn_attention_mask){0});
    if (p->masking == ADDED)
        add_mask(c, p->dtype, -INFINITY, added);
    if (p->masking == GUARDED || p->masking == STACKED)
        add_mask(c, RN_F32, p->masking == GUARDED ? -INFINITY : -3e38, added);
    if (p->masking == FILLED || p->masking == GATED || p->masking == STACKED) {
        double fill = p->masking == FILLED && case_one_in(c, 2) ? -1e4 : -INFINITY;
        add_mask(c, RN_BOOL, 0, (rn_attention_mask){RN_EW_SELECT, p->masking == FILLED, fill});
    }
    a->weight_masks = p->masking == GATED || p->masking == STACKED;
    if (p->masking == GATED)
        add_mask(c, RN_BOOL, 0, (rn_attention_mask){.combine = RN_EW_SELECT});
    if (p->masking == STACKED)
        add_mask(c, p->dtype, 0, (rn_attention_mask){.combine = RN_EW_MUL});
}

void case_add_attention(kernel_case *c, const attention_form *form) {
    rn_attention_desc *a = &c->desc.attention;
    add_heads(c, form, a->heads, a->queries, a->size);
    add_heads(c, form, a->key_heads, a->keys - a->appended, a->size);
    add_heads(c, form, a->key_heads, a->keys - a->appended, a->value_size);
    add_masks(c, form);
    for (int i = 0; form->appends && i < 2; i++)
        add_heads(c, form, a->key_heads, a->appended, i ? a->value_size : a->size);
    rn_shape result = {4, {a->batch.dims[0], a->heads, a->queries, a->value_size}};
    case_add_output(c, form->dtype, lay_out(c, result, 0, &a->result));
}
