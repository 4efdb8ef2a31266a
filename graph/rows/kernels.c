/* The builder that the row analysis lowers ops with. It follows the rows through each kernel, and
 * evaluates the small ones that have none, with taint tracking of the number of rows. */
#include <math.h>

#include "graph/rows/analysis.h"
#include "ops/reference.h"
#include "ops/view.h"

/* Enough for any shape, and for the statistics of a wide batch norm. */
enum { MOST_EVALUATED = 4096, TAINT_BITS = 64 };

static rn_row_tracer *tracer_of(rn_builder *b) {
    return (rn_row_tracer *)b;
}

static const rn_row_fact *fact_of(const rn_value *value) {
    return (const rn_row_fact *)value;
}

static rn_row_fact *new_fact(rn_builder *b, const rn_type *type, const rn_value **out) {
    rn_row_fact *fact = RN_NEW(b->arena, rn_row_fact, 1);
    if (fact) {
        fact->value = (rn_value){.dtype = type->dtype, .shape = type->shape};
        *out = &fact->value;
    }
    return fact;
}

/* Past the width of the mask, elements share its bits, which can only taint more of them. */
static uint64_t bit_of(int64_t element) {
    return UINT64_C(1) << element % TAINT_BITS;
}

/* A lowering knows the shapes, so it may write the number of rows down, as a mean's divisor. */
static uint64_t counts_in(const rn_row_analysis *a, const rn_value *value) {
    uint64_t counts = 0;
    for (int64_t i = 0, count = rn_shape_count(&value->shape); i < count; i++) {
        rn_scalar number = rn_scalar_load(value->dtype, value->data, i);
        double real = rn_scalar_cast(number, value->dtype, RN_F64).f;
        if (real != 0 && fabs(real) < (double)RN_MAX_BYTES && fmod(real, (double)a->prime) == 0)
            counts |= bit_of(i);
    }
    return counts;
}

static rn_status add_constant(rn_builder *b, rn_tensor *tensor, const rn_value **out) {
    rn_row_tracer *t = tracer_of(b);
    rn_row_fact *fact = new_fact(b, &(rn_type){tensor->dtype, tensor->shape}, out);
    const void *data = rn_arena_copy(b->arena, tensor->data, rn_tensor_bytes(tensor), 1);
    rn_tensor_free(tensor);
    if (!fact || !data)
        return RN_OUT_OF_MEMORY;
    fact->value.data = data;
    if (t->sees_rows && rn_shape_count(&fact->value.shape) <= RN_MAX_RANK)
        fact->counts = counts_in(t->analysis, &fact->value);
    t->makes_count |= fact->counts != 0;
    return RN_OK;
}

static uint64_t counts_through_view(const rn_row_fact *input, const rn_shape *shape,
                                    const rn_view *from, const rn_view *to) {
    uint64_t counts = 0;
    for (int64_t point = 0, count = rn_shape_count(shape); input->counts && point < count; point++)
        if (input->counts & bit_of(rn_view_position(from, shape, point)))
            counts |= bit_of(rn_view_position(to, shape, point));
    return counts;
}

static uint64_t counts_through_gather(const rn_gather_desc *g, const rn_row_fact *const *inputs) {
    if (g->batch * g->outer * g->inner != 1 || g->depth != 1 || inputs[1]->counts)
        return UINT64_MAX;
    uint64_t counts = 0;
    for (int64_t i = 0; i < g->count; i++) {
        int64_t index = rn_scalar_load(inputs[1]->value.dtype, inputs[1]->value.data, i).i;
        if (inputs[0]->counts & bit_of(index < 0 ? index + g->lengths[0] : index))
            counts |= bit_of(i);
    }
    return counts;
}

/* The taint is exact for the kernels that take shapes apart and put them together. */
static uint64_t counts_through(const rn_kernel_desc *desc, const rn_row_fact *const *inputs) {
    uint64_t counts = 0;
    if (desc->family == RN_GATHER)
        return counts_through_gather(&desc->gather, inputs);
    if (desc->family == RN_ASSEMBLE) {
        for (const rn_piece *p = desc->pieces; p < desc->pieces + desc->piece_count; p++)
            counts |= counts_through_view(inputs[p->input], &p->shape, &p->from, &p->to);
        return counts;
    }
    if (desc->family != RN_MAP)
        return UINT64_MAX;
    rn_view dense = rn_view_dense(&desc->map);
    for (int i = 0; i < desc->input_count; i++)
        counts |= counts_through_view(inputs[i], &desc->map, &desc->views[i], &dense);
    return counts;
}

static bool can_evaluate(const rn_kernel_desc *desc, const rn_value *const *inputs) {
    bool can = !rn_family_has_windows(desc->family);
    for (int i = 0; i < desc->input_count + desc->output_count; i++)
        can &= desc->operands[i].count <= MOST_EVALUATED &&
               (i >= desc->input_count || inputs[i]->data);
    return can;
}

/* A kernel that faults gives no data, and is left for a run to report. */
static rn_status evaluate(rn_builder *b, const rn_kernel_desc *desc, const rn_value *const *inputs,
                          rn_row_fact **results) {
    int count = desc->input_count + desc->output_count;
    void **operands = RN_NEW(b->arena, void *, count);
    for (int i = 0; operands && i < count; i++) {
        const rn_operand *operand = &desc->operands[i];
        operands[i] = i < desc->input_count ? (void *)inputs[i]->data
                                            : rn_arena_alloc(b->arena, (size_t)operand->count,
                                                             rn_dtype_size(operand->dtype));
        if (!operands[i])
            return RN_OUT_OF_MEMORY;
    }
    rn_status status = operands ? rn_reference_run(desc, operands) : RN_OUT_OF_MEMORY;
    for (int i = 0; !status && i < desc->output_count; i++)
        results[i]->value.data = operands[desc->input_count + i];
    return status == RN_OUT_OF_MEMORY ? status : RN_OK;
}

static rn_status add_kernel(rn_builder *b, const rn_kernel_desc *desc,
                            const rn_value *const *inputs, const rn_type *types,
                            const rn_value **out) {
    rn_row_tracer *t = tracer_of(b);
    const rn_row_fact **facts = RN_NEW(b->arena, const rn_row_fact *, desc->input_count);
    rn_row_fact **results = RN_NEW(b->arena, rn_row_fact *, desc->output_count);
    if (!facts || !results)
        return RN_OUT_OF_MEMORY;
    bool is_tainted = false, has_rows = false;
    for (int i = 0; i < desc->input_count; i++) {
        facts[i] = fact_of(inputs[i]);
        is_tainted |= facts[i]->counts != 0;
    }
    for (int i = 0; i < desc->output_count; i++) {
        results[i] = new_fact(b, &types[i], &out[i]);
        if (!results[i])
            return RN_OUT_OF_MEMORY;
        if (t->sees_rows)
            rn_rows_through_kernel(t->analysis, desc, facts, results[i]);
        has_rows |= results[i]->kind == RN_ROWS_APART;
    }
    if (!has_rows && can_evaluate(desc, inputs))
        RN_TRY(evaluate(b, desc, inputs, results));
    for (int i = 0; is_tainted && i < desc->output_count; i++) {
        if (results[i]->value.data)
            results[i]->counts = counts_through(desc, facts);
        else
            t->reads_count = true;
    }
    return RN_OK;
}

static rn_status add_alias(rn_builder *b, const rn_value *value, const rn_shape *shape,
                           const rn_value **out) {
    rn_row_fact *alias = rn_arena_copy(b->arena, fact_of(value), 1, sizeof *alias);
    if (!alias)
        return RN_OUT_OF_MEMORY;
    alias->value.shape = *shape;
    *out = &alias->value;
    return RN_OK;
}

static rn_status add_stream(rn_builder *b, int64_t count, const rn_value **out) {
    (void)count;
    return new_fact(b, &(rn_type){RN_U64, {1, {2}}}, out) ? RN_OK : RN_OUT_OF_MEMORY;
}

rn_row_tracer rn_row_tracer_start(rn_row_analysis *a) {
    static const rn_lowering_vtable lowering = {
        .emit = add_kernel, .alias = add_alias, .random_stream = add_stream};
    static const rn_builder_vtable vtable = {
        .constant = add_constant, .apply = rn_call_lower, .lowering = &lowering};
    rn_arena_reset(&a->scratch);
    return (rn_row_tracer){.builder = {.vtable = &vtable, .arena = &a->scratch}, .analysis = a};
}
