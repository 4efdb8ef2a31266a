/* Complex tensors, which runnel carries as real ones with a last axis for their two parts.
 *
 * An op's usual rule would take that axis for one of the tensor's own. So a node whose attributes
 * name a complex dtype gets its rule from the table here, and is refused if it has none. */
#include "formats/graphdef/table.h"
#include "ops/formula.h"
#include "ops/rules.h"

enum { COMPLEX64 = 8, COMPLEX128 = 18, MOST_NAMED_INPUTS = 4 };

/* The dtype of the parts, or RN_NO_DTYPE if the code is not that of a complex dtype. */
static rn_dtype part_dtype(int64_t code) {
    return code == COMPLEX64 ? RN_F32 : code == COMPLEX128 ? RN_F64 : RN_NO_DTYPE;
}

/* ---- Ops that treat the two parts alike, such as sums and reshapes ---- */

/* Builds the op's usual rule on one part of its float inputs. Its others are sizes and indices. */
static void build_part(rn_tf_call *c, int part) {
    static const char *const names[MOST_NAMED_INPUTS] = {"x0", "x1", "x2", "x3"};
    size_t count = (size_t)c->node->data_count;
    rn_term *inputs = rn_eval_new_terms(&c->scope, count);
    for (size_t i = 0; inputs && i < count; i++) {
        const rn_value *x = rn_tf_input(c, (int)i);
        if (x && rn_dtype_in(x->dtype, RN_FLOATS))
            x = RN_CALL(c->b, gather, RN_VAL(x), RN_INT(part), RN_INT(-1));
        inputs[i] = RN_VAL(x);
        if (i < MOST_NAMED_INPUTS)
            rn_eval_bind(&c->scope, rn_eval_parse(&c->scope, names[i]), inputs[i]);
    }
    rn_eval_bind(&c->scope, rn_eval_parse(&c->scope, "inputs"), RN_ITEMS(inputs, count));
    rn_tf_apply_rule(c, c->node->rule);
}

static void build_real_part(rn_tf_call *c) {
    build_part(c, 0);
}

static void build_both_parts(rn_tf_call *c) {
    build_part(c, 0);
    build_part(c, 1);
    const rn_value **outputs = c->outputs.items;
    c->outputs.count /= 2;
    for (size_t i = 0; i < c->outputs.count; i++) {
        const rn_value *parts[] = {outputs[i], outputs[c->outputs.count + i]};
        outputs[i] = RN_CALL(c->b, stack, RN_VALS(parts, 2), RN_INT(-1));
    }
}

/* ---- Casts and constants ---- */

static void build_complex_cast(rn_tf_call *c) {
    rn_dtype to = part_dtype(rn_tf_number(c, "DstT", 0));
    bool is_from_complex = part_dtype(rn_tf_number(c, "SrcT", 0));
    if (!to) {
        rn_tf_evaluate(c, "cast(x0[..., 0], DstT)");
        return;
    }
    rn_term z = rn_eval(&c->scope, is_from_complex ? "x0" : "stack([x0, zeros_like(x0)], -1)");
    rn_tf_give(c, RN_CALL(c->b, cast, z, RN_TYPE(to)));
}

static const rn_value *listed_pairs(rn_builder *b, rn_message tensor, rn_dtype dtype) {
    enum { SINGLE_PARTS = 9, DOUBLE_PARTS = 12 };
    bool is_single = dtype == RN_F32;
    rn_numbers list = {.message = tensor,
                       .number = is_single ? SINGLE_PARTS : DOUBLE_PARTS,
                       .type = is_single ? RN_WIRE_FIXED32 : RN_WIRE_FIXED64};
    rn_shape shape = {2, {(int64_t)rn_numbers_count(list) / 2, 2}};
    rn_tensor *pairs = NULL;
    if (!rn_builder_check(b, rn_tensor_alloc(dtype, &shape, &pairs)))
        return NULL;
    uint64_t bits = 0;
    for (int64_t i = 0; i < rn_shape_count(&shape) && rn_numbers_next(&list, &bits); i++)
        rn_scalar_store(is_single ? RN_U32 : RN_U64, pairs->data, i, (rn_scalar){.u = bits});
    return rn_adopt_tensor(b, pairs);
}

static void build_complex_const(rn_tf_call *c) {
    enum { SHAPE = 2, CONTENT = 4 };
    rn_tf_importer *importer = c->instance->importer;
    rn_message tensor = rn_tf_field(c, "value", RN_TF_TENSOR),
               raw = rn_message_body(tensor, CONTENT);
    rn_type type = {.dtype = rn_tf_number(c, "dtype", 0) == COMPLEX64 ? RN_F32 : RN_F64};
    if (!rn_builder_check(c->b, rn_tf_read_shape(rn_message_body(tensor, SHAPE), &type.shape)))
        return;
    if (!rn_shape_is_known(&type.shape)) {
        rn_eval_refuse(&c->scope, "a constant's shape must be known");
    } else if (!rn_message_size(raw)) {
        rn_term pairs = RN_VAL(listed_pairs(c->b, tensor, type.dtype));
        rn_tf_give_term(
            c, rn_eval_def(&c->scope, "repeated_complex", RN_TERMS(pairs, RN_DIMS(&type.shape))));
    } else if (rn_builder_check(c->b, rn_shape_append(&type.shape, 2)) &&
               rn_builder_check(c->b, rn_shape_check_size(type.dtype, &type.shape))) {
        rn_tf_give(c, rn_import_constant(importer->graph, importer->blob,
                                         (rn_bytes){raw.at, rn_message_size(raw)}, &type));
    }
}

/* ---- The table ---- */

static void build_as_usual(rn_tf_call *c) {
    rn_tf_apply_rule(c, c->node->rule);
}

static void build_refusal(rn_tf_call *c) {
    c->b->status = rn_fail(RN_UNSUPPORTED, "runnel lacks this op for complex tensors");
}

static const rn_tf_rule rules[] = {
    {.ops =
         "Real|Imag|ComplexAbs|Angle|Conj|Identity|Snapshot|StopGradient|Switch|Merge|Enter|Exit|"
         "NextIteration",
     .build = build_as_usual},
    {.ops =
         "Add|AddV2|AddN|Sub|Neg|Sum|Mean|Cumsum|Reshape|ExpandDims|Squeeze|Transpose|BroadcastTo|"
         "Slice|StridedSlice|ConcatV2|Pack|Unpack|Split|SplitV|Tile|Pad|PadV2|MirrorPad|ReverseV2|"
         "Roll|GatherV2|GatherNd|SelectV2|Fill|ZerosLike|EnsureShape",
     .build = build_both_parts},
    {.ops = "Shape|Size|Rank", .build = build_real_part},
    {.ops = "Cast", .build = build_complex_cast},
    {.ops = "Const", .build = build_complex_const},
    RULE("Mul", "complex_product(x0, x1)"),
    RULE("Square", "complex_product(x0, x0)"),
    RULE("Div|RealDiv", "complex_quotient(x0, x1)"),
    RULE("Exp", "complex_exp(x0)"),
    {.ops = NULL, .build = build_refusal},
};

const rn_tf_rule *rn_tf_rule_of(const rn_tf_call *c) {
    static const char attributes[][8] = {"T", "dtype", "Tparams", "SrcT", "DstT", "Ta", "Tb"};
    bool is_complex = false;
    for (size_t i = 0; c->node->rule && i < RN_COUNT(attributes); i++)
        is_complex |= part_dtype(rn_tf_number(c, attributes[i], 0)) != RN_NO_DTYPE;
    if (!is_complex)
        return c->node->rule;
    const rn_tf_rule *rule = rules;
    while (rule->ops && rn_choice_index(rule->ops, c->node->op) < 0)
        rule++;
    return rule;
}
