/* Keeps weights narrow. A product by constant halves, by their cast to f32, or by a dequantised
 * constant becomes an RN_NARROW_MATMUL. Constants are evaluated lazily, so the wide one, which has
 * then lost its reader, is never made. The kernels that rearrange the narrow ones all fold. */
#include "runtime/compiler/passes/rewrite/quantized.h"

enum {
    /* Fewer weights stay in the cache however wide they are, and fewer columns would be mostly
     * padding. */
    MIN_WEIGHTS = 4096,
    MIN_COLUMNS = 16,
    WHOLE_ROW_UNIT = 32 /* a block that covers a whole row is a multiple of this */
};

/* The inputs of the new kernel. */
typedef struct narrow_product {
    rn_narrow_desc format;
    rn_buffer *inputs[RN_NARROW_ZERO_POINTS + 1];
} narrow_product;

/* Goes back over moves, and over casts among f32 and the halves, and gives what they start from.
 * Unlike rn_find_quantized, it also passes steps that are too large to fold, as wide weights are.
 */
static rn_buffer *trace_source(rn_buffer *buffer, rn_view_set *walk) {
    for (const rn_step *step; (step = buffer->producer) != NULL; buffer = step->operands[0]) {
        const unsigned floats = RN_HALVES | RN_ONLY(RN_F32);
        bool is_cast = rn_kernel_lone_opcode(&step->desc) == RN_EW_CAST &&
                       rn_dtype_in(step->operands[0]->operand.dtype, floats) &&
                       rn_dtype_in(buffer->operand.dtype, floats);
        /* A cast to halves rounds, which only weights that were dequantised can do without. */
        if (is_cast && buffer->operand.dtype != RN_F32) {
            const rn_step *wide = step->operands[0]->producer;
            is_cast = wide && rn_kernel_converts(&wide->desc, RN_DEQUANTIZE);
        }
        if (!(is_cast || rn_kernel_is_move(&step->desc)) || !rn_compose_with_move(step, walk, 0))
            break;
    }
    return buffer;
}

/* ---- Dequantised weights ---- */

/* cast(source, dtype) + term, at each point of the shape. */
static rn_buffer *add_shifted(rn_rewriter *r, rn_buffer *source, rn_shape shape, rn_view view,
                              rn_dtype dtype, int term) {
    uint8_t type = (uint8_t)dtype;
    const rn_instr code[] = {{.opcode = RN_EW_LOAD, .dtype = (uint8_t)source->operand.dtype},
                             {.opcode = RN_EW_CAST, .dtype = type},
                             {.opcode = RN_EW_CONST,
                              .dtype = type,
                              .constant = rn_scalar_cast((rn_scalar){.i = term}, RN_I64, dtype)},
                             {.opcode = RN_EW_ADD, .dtype = type, .args = {1, 2}},
                             {.opcode = RN_EW_STORE, .dtype = type, .args = {3}}};
    rn_kernel_desc desc = {.family = RN_MAP,
                           .input_count = 1,
                           .code_length = RN_COUNT(code),
                           .code = code,
                           .views = &view,
                           .map = shape};
    return rn_add_kernel(r, &desc, &source, (rn_operand){dtype, rn_shape_count(&shape)});
}

static rn_buffer *pack_nibbles(rn_rewriter *r, rn_buffer *codes) {
    static const rn_instr code[] = {{.opcode = RN_EW_LOAD, .dtype = RN_U8},
                                    {.opcode = RN_EW_LOAD, .dtype = RN_U8, .slot = 1},
                                    {.opcode = RN_EW_CONST, .dtype = RN_U8, .constant.u = 16},
                                    {.opcode = RN_EW_MUL, .dtype = RN_U8, .args = {1, 2}},
                                    {.opcode = RN_EW_ADD, .dtype = RN_U8, .args = {0, 3}},
                                    {.opcode = RN_EW_STORE, .dtype = RN_U8, .args = {4}}};
    static const rn_view views[] = {{0, {2}}, {1, {2}}};
    if (!codes)
        return NULL;
    rn_kernel_desc desc = {.family = RN_MAP,
                           .input_count = 2,
                           .code_length = RN_COUNT(code),
                           .code = code,
                           .views = views,
                           .map = {1, {codes->operand.count / 2}}};
    return rn_add_kernel(r, &desc, (rn_buffer *[]){codes, codes},
                         (rn_operand){RN_U8, desc.map.dims[0]});
}

static bool holds_nibbles(const rn_buffer *codes) {
    while (codes->producer && rn_kernel_is_move(&codes->producer->desc))
        codes = codes->producer->operands[0];
    return codes->producer && rn_kernel_converts(&codes->producer->desc, RN_UNPACK_INT4);
}

/* A scale or a zero point, read at each [column, block]. */
typedef struct parameter {
    rn_buffer *buffer;
    rn_view view;
    int64_t block_size; /* 0 if it is the same throughout a column */
} parameter;

/* Where the last block is partial, each weight looks up its block's number in a table. */
static int64_t look_through_lookup(rn_rewriter *r, parameter *p, int64_t k) {
    const rn_step *step = p->buffer->producer;
    if (step && rn_kernel_lone_opcode(&step->desc) == RN_EW_CAST)
        step = step->operands[0]->producer;
    if (!step || step->desc.family != RN_GATHER || p->view.offset)
        return 1;
    const rn_gather_desc *g = &step->desc.gather;
    int64_t *strides = p->view.strides, size = 1;
    bool columns_are_outer = g->inner == 1 && strides[0] == k;
    if (g->batch > 1 || g->depth > 1 || g->count != k || strides[1] != g->inner ||
        !(columns_are_outer || (g->outer == 1 && strides[0] == 1)))
        return 1;
    rn_dtype dtype = step->operands[1]->operand.dtype;
    const void *indices = rn_known_elements(r, step->operands[1]);
    while (indices && size < k && !rn_scalar_load(dtype, indices, size).i)
        size++;
    for (int64_t i = 0; i < k; i++)
        if (!indices || rn_scalar_load(dtype, indices, i).i != i / size ||
            i / size >= g->lengths[0])
            return 1;
    p->buffer = step->operands[0];
    strides[0] = columns_are_outer ? g->lengths[0] : 1;
    return size;
}

/* `walk` goes over the weights, column by column. Gives false unless the parameter stays the same
 * along runs of them. */
static bool find_blocks(rn_rewriter *r, const rn_view_set *walk, int which, parameter *p) {
    const rn_matmul_desc *product = &r->step->desc.matmul;
    const rn_view *view = &walk->views[which];
    int64_t run = 1;
    for (int axis = walk->shape.rank - 1; axis >= 0 && !view->strides[axis]; axis--)
        run *= walk->shape.dims[axis];
    if (run % product->k == 0)
        run = product->k;
    rn_shape blocks = {3, {product->n, product->k / run, run}};
    if (product->k % run || !rn_view_reshape(view, &walk->shape, &blocks, &p->view))
        return false;
    p->block_size = run == 1 ? look_through_lookup(r, p, product->k) : run % product->k;
    if (!p->block_size)
        p->view.strides[1] = 0;
    return p->block_size != 1;
}

/* Signed codes are made unsigned, and their zero points move with them. */
static bool take_codes(rn_rewriter *r, const rn_quantized *q, narrow_product *out) {
    const rn_matmul_desc *p = &r->step->desc.matmul;
    rn_buffer *codes = q->inputs[RN_CONVERTED];
    parameter scales = {.buffer = q->inputs[RN_SCALE]};
    parameter zeros = {.buffer = q->inputs[RN_ZERO_POINT]};
    if (rn_dtype_size(codes->operand.dtype) > 1 || !find_blocks(r, &q->walk, RN_SCALE, &scales) ||
        !find_blocks(r, &q->walk, RN_ZERO_POINT, &zeros) ||
        (zeros.block_size && zeros.block_size != scales.block_size))
        return false;
    int bits = holds_nibbles(codes) && p->k % 2 == 0 ? 4 : 8, middle = 1 << (bits - 1);
    int shift = codes->operand.dtype == RN_I8 ? middle : 0;
    double zero;
    bool is_centred = zeros.buffer->operand.count == 1 && rn_known_number(r, zeros.buffer, &zero) &&
                      zero + shift == middle;
    int64_t whole_row = (p->k + WHOLE_ROW_UNIT - 1) / WHOLE_ROW_UNIT * WHOLE_ROW_UNIT;
    int64_t size = scales.block_size ? scales.block_size : whole_row;
    rn_shape blocks = {2, {p->n, (p->k - 1) / size + 1}};
    out->format = (rn_narrow_desc){bits, size, !is_centred, false};
    codes = add_shifted(r, codes, q->walk.shape, q->walk.views[RN_CONVERTED], RN_U8, shift);
    out->inputs[RN_NARROW_WEIGHTS] = bits == 4 ? pack_nibbles(r, codes) : codes;
    out->inputs[RN_NARROW_SCALES] = add_shifted(r, scales.buffer, blocks, scales.view, RN_F32, 0);
    if (!is_centred)
        out->inputs[RN_NARROW_ZERO_POINTS] =
            add_shifted(r, zeros.buffer, blocks, zeros.view, RN_F32, shift);
    return true;
}

/* ---- The rule ---- */

static bool take_weights(rn_rewriter *r, narrow_product *out) {
    const rn_matmul_desc *p = &r->step->desc.matmul;
    const rn_view by_column = {p->b.batches.offset,
                               {rn_matrix_column_stride(&p->b), rn_matrix_row_stride(&p->b)}};
    rn_view_set walk = {{2, {p->n, p->k}}, {by_column}, 1};
    rn_buffer *source = trace_source(r->step->operands[1], &walk);
    rn_quantized q;
    if (rn_read_dequantizing(source->producer, walk, &q))
        return take_codes(r, &q, out);
    if (!rn_dtype_in(source->operand.dtype, RN_HALVES))
        return false;
    out->format = (rn_narrow_desc){.bits = 16};
    out->inputs[RN_NARROW_WEIGHTS] = rn_make_dense(r, source, &walk, 0);
    return true;
}

bool rn_keep_weights_narrow(rn_rewriter *r) {
    const rn_matmul_desc *p = &r->step->desc.matmul;
    const rn_buffer *weights = r->step->operands[1];
    bool suits = weights->fold.is_static && p->n >= MIN_COLUMNS && p->n * p->k >= MIN_WEIGHTS &&
                 rn_dtype_in(weights->operand.dtype, RN_HALVES | RN_ONLY(RN_F32)) &&
                 p->batch.rank + 2 <= RN_MAX_RANK;
    for (int axis = 0; axis < p->batch.rank; axis++)
        suits &= p->batch.dims[axis] == 1 || !p->b.batches.strides[axis];
    narrow_product found = {0};
    if (!suits || !take_weights(r, &found))
        return false;
    rn_view_set rows = rn_view_set_of_matrix(&p->a, &p->batch, p->m, p->k);
    found.inputs[RN_NARROW_X] = rn_make_dense(r, r->step->operands[0], &rows, 0);
    rn_kernel_desc desc =
        rn_narrow_product(rn_shape_count(&p->batch) * p->m, p->n, p->k, found.format);
    for (int i = 0; i < desc.input_count; i++)
        desc.constant_inputs |= (uint32_t)(found.inputs[i] && found.inputs[i]->is_constant) << i;
    return !r->status && rn_narrow_weights_are_constant(&desc) &&
           rn_replace_kernel(r, &desc, found.inputs);
}

/* ---- Tied weights ---- */

static bool multiplies_by_rows_of(const rn_step *step, const rn_step *gather) {
    const rn_matmul_desc *p = &step->desc.matmul;
    const rn_buffer *table = gather->operands[0];
    if (!rn_step_is_live_kernel(step) || step->device != gather->device)
        return false;
    bool is_whole = step->desc.family == RN_MATMUL && table->operand.dtype == RN_F32 &&
                    p->b.transposed && p->n * p->k == table->operand.count;
    return (is_whole || step->desc.family == RN_NARROW_MATMUL) && step->operands[1] == table &&
           p->n == gather->desc.gather.lengths[0];
}

void rn_mark_tied_tables(const rn_ir *ir) {
    for (size_t i = 0; i < ir->steps.count; i++) {
        rn_step *step = ir->steps.items[i];
        rn_gather_desc *g = &step->desc.gather;
        if (!rn_step_is_live_kernel(step) || step->desc.family != RN_GATHER ||
            step->device != RN_CPU || !step->operands[0]->is_constant ||
            step->operands[0]->readers == 1)
            continue;
        for (size_t j = 0; j < ir->steps.count && !g->is_tied; j++)
            g->is_tied = multiplies_by_rows_of(ir->steps.items[j], step);
    }
}
