/* Queries on kernel descriptors: their names, fingerprints, copies and simplified forms. */
#include "ops/kernel.h"

#include "ops/view.h"

#define AS_INFO(name, arity, dtypes) {#name, arity, dtypes},
const rn_opcode_info rn_opcodes[RN_OPCODE_COUNT] = {RN_OPCODES(AS_INFO)};

static void add_ints(rn_fingerprint *fingerprint, const int64_t *ints, int count) {
    rn_fingerprint_add(fingerprint, ints, (size_t)count * sizeof *ints);
}

#define ADD_INTS(fingerprint, ...)                                  \
    rn_fingerprint_add(fingerprint, (const int64_t[]){__VA_ARGS__}, \
                       sizeof((const int64_t[]){__VA_ARGS__}))

static void add_view(rn_fingerprint *fingerprint, const rn_view *view, int rank) {
    rn_fingerprint_add_int(fingerprint, view->offset);
    add_ints(fingerprint, view->strides, rank);
}

/* Fields are added one by one, because the padding bytes between them are unspecified. */
static void add_shape(const rn_kernel_desc *desc, rn_fingerprint *fingerprint) {
    add_ints(fingerprint, desc->map.dims, desc->map.rank);
}

static void add_pieces(const rn_kernel_desc *desc, rn_fingerprint *fingerprint) {
    for (int i = 0; i < desc->piece_count; i++) {
        const rn_piece *piece = &desc->pieces[i];
        rn_fingerprint_add_int(fingerprint, piece->input);
        add_ints(fingerprint, piece->shape.dims, piece->shape.rank);
        add_view(fingerprint, &piece->from, piece->shape.rank);
        add_view(fingerprint, &piece->to, piece->shape.rank);
    }
}

static void add_axis(const rn_kernel_desc *desc, rn_fingerprint *fingerprint) {
    const rn_axis_desc *axis = &desc->axis;
    ADD_INTS(fingerprint, axis->outer, axis->length, axis->inner, axis->combine,
             axis->normalization, axis->exclusive, axis->reverse);
    rn_fingerprint_add(fingerprint, &axis->epsilon, sizeof axis->epsilon);
}

static void add_gather(const rn_kernel_desc *desc, rn_fingerprint *fingerprint) {
    const rn_gather_desc *gather = &desc->gather;
    ADD_INTS(fingerprint, gather->batch, gather->outer, gather->count, gather->inner,
             gather->wrap_negative, gather->combine, gather->skips_negative, gather->is_in_place);
    add_ints(fingerprint, gather->lengths, gather->depth);
}

static void add_top_k(const rn_kernel_desc *desc, rn_fingerprint *fingerprint) {
    ADD_INTS(fingerprint, desc->top_k.rows, desc->top_k.length, desc->top_k.k);
}

static void add_suppress(const rn_kernel_desc *desc, rn_fingerprint *fingerprint) {
    rn_fingerprint_add(fingerprint, &desc->suppress, sizeof desc->suppress);
}

static void add_matmul(const rn_kernel_desc *desc, rn_fingerprint *fingerprint) {
    const rn_matmul_desc *matmul = &desc->matmul;
    ADD_INTS(fingerprint, matmul->m, matmul->n, matmul->k, matmul->a.leading, matmul->a.transposed,
             matmul->b.leading, matmul->b.transposed);
    add_ints(fingerprint, matmul->batch.dims, matmul->batch.rank);
    add_view(fingerprint, &matmul->a.batches, matmul->batch.rank);
    add_view(fingerprint, &matmul->b.batches, matmul->batch.rank);
}

static void add_narrow(const rn_kernel_desc *desc, rn_fingerprint *fingerprint) {
    const rn_narrow_desc *narrow = &desc->narrow;
    ADD_INTS(fingerprint, desc->matmul.m, desc->matmul.n, narrow->bits, narrow->block_size,
             narrow->has_zero_points, narrow->may_round_input);
}

static void add_attention(const rn_kernel_desc *desc, rn_fingerprint *fingerprint) {
    const rn_attention_desc *attention = &desc->attention;
    ADD_INTS(fingerprint, attention->heads, attention->key_heads, attention->queries,
             attention->keys, attention->size, attention->value_size, attention->causal);
    rn_fingerprint_add(fingerprint, &attention->scale, sizeof attention->scale);
    add_ints(fingerprint, attention->batch.dims, attention->batch.rank);
    for (int i = 0; i < desc->input_count; i++)
        add_view(fingerprint, &desc->views[i], attention->batch.rank + 3);
    add_view(fingerprint, &attention->result, attention->batch.rank + 3);
    ADD_INTS(fingerprint, attention->appended, attention->literal, attention->zeroes_nan,
             attention->weight_masks);
    for (int i = 0; attention->literal && i < RN_MAX_MASKS; i++) {
        const rn_attention_mask *mask = &attention->masks[i];
        ADD_INTS(fingerprint, mask->combine, mask->inverted);
        rn_fingerprint_add(fingerprint, &mask->fill, sizeof mask->fill);
    }
}

static void add_image(const rn_kernel_desc *desc, rn_fingerprint *fingerprint) {
    const rn_image_desc *image = &desc->image;
    ADD_INTS(fingerprint, image->batch, image->channels, image->out_channels, image->groups,
             image->average);
    rn_fingerprint_add(fingerprint, &image->rows, sizeof image->rows);
    rn_fingerprint_add(fingerprint, &image->columns, sizeof image->columns);
}

static void add_fourier(const rn_kernel_desc *desc, rn_fingerprint *fingerprint) {
    const rn_fourier_desc *d = &desc->fourier;
    ADD_INTS(fingerprint, d->length, d->sign, d->from.count, d->from.parts, d->to.count,
             d->to.parts);
}

static void add_resample(const rn_kernel_desc *desc, rn_fingerprint *fingerprint) {
    const rn_resample_desc *resample = &desc->resample;
    ADD_INTS(fingerprint, resample->outer, resample->inner, resample->first_axis, resample->blends);
    rn_fingerprint_add(fingerprint, resample->axes, sizeof resample->axes);
}

static void add_custom(const rn_kernel_desc *desc, rn_fingerprint *fingerprint) {
    const rn_custom_desc *custom = &desc->custom;
    rn_fingerprint_add(fingerprint, &custom->function, sizeof custom->function);
    ADD_INTS(fingerprint, (intptr_t)custom->context, custom->argument_count);
    for (int i = 0; i < custom->argument_count + custom->result_count; i++) {
        ADD_INTS(fingerprint, custom->types[i].dtype, custom->types[i].shape.rank);
        add_ints(fingerprint, custom->types[i].shape.dims, custom->types[i].shape.rank);
    }
}

static void add_distribution(const rn_kernel_desc *desc, rn_fingerprint *fingerprint) {
    rn_fingerprint_add_int(fingerprint, desc->distribution);
}

static const struct {
    const char *name;
    void (*add_details)(const rn_kernel_desc *desc, rn_fingerprint *fingerprint);
} families[RN_FAMILY_COUNT] = {
    [RN_MAP] = {"elementwise", add_shape},
    [RN_ASSEMBLE] = {"assemble", add_pieces},
    [RN_REDUCE] = {"reduce", add_axis},
    [RN_ARG_REDUCE] = {"arg-reduce", add_axis},
    [RN_SCAN] = {"scan", add_axis},
    [RN_NORMALIZE] = {"normalize", add_axis},
    [RN_GATHER] = {"gather", add_gather},
    [RN_TOP_K] = {"top-k", add_top_k},
    [RN_MATMUL] = {"matmul", add_matmul},
    [RN_CONV] = {"convolution", add_image},
    [RN_POOL] = {"pooling", add_image},
    [RN_RANDOM] = {"random", add_distribution},
    [RN_COMPACT] = {"compaction", add_shape},
    [RN_SCATTER] = {"scatter", add_gather},
    [RN_CONV_INPUT_GRAD] = {"convolution input gradient", add_image},
    [RN_CONV_FILTER_GRAD] = {"convolution filter gradient", add_image},
    [RN_POOL_GRAD] = {"pooling gradient", add_image},
    [RN_FOURIER] = {"Fourier transform", add_fourier},
    [RN_RESAMPLE] = {"resample", add_resample},
    [RN_SUPPRESS] = {"non-max suppression", add_suppress},
    [RN_ATTENTION] = {"attention", add_attention},
    [RN_CUSTOM] = {"custom function", add_custom},
    [RN_INTEGER_MATMUL] = {"integer matmul", add_matmul},
    [RN_INTEGER_CONV] = {"integer convolution", add_image},
    [RN_NARROW_MATMUL] = {"narrow matmul", add_narrow},
};

const char *rn_family_name(rn_family family) {
    return families[family].name;
}

bool rn_family_has_windows(rn_family family) {
    return families[family].add_details == add_image;
}

bool rn_family_is_product(rn_family family) {
    return family == RN_MATMUL || family == RN_CONV || family == RN_NARROW_MATMUL ||
           rn_family_is_integer_product(family);
}

static int narrow_input_count(const rn_narrow_desc *narrow) {
    return RN_NARROW_SCALES + (narrow->block_size > 0) + narrow->has_zero_points;
}

rn_kernel_desc rn_narrow_product(int64_t m, int64_t n, int64_t k, rn_narrow_desc narrow) {
    rn_kernel_desc desc = {
        .family = RN_NARROW_MATMUL, .input_count = narrow_input_count(&narrow), .output_count = 1};
    desc.matmul = (rn_matmul_desc){
        .m = m, .n = n, .k = k, .a = {.leading = k}, .b = {.leading = k, .transposed = true}};
    desc.narrow = narrow;
    return desc;
}

bool rn_narrow_weights_are_constant(const rn_kernel_desc *desc) {
    uint32_t wanted = (1U << narrow_input_count(&desc->narrow)) - (1U << RN_NARROW_WEIGHTS);
    return (desc->constant_inputs & wanted) == wanted;
}

rn_status rn_kernel_keep(rn_kernel_desc *desc, rn_arena *arena) {
    size_t operand_count = (size_t)desc->input_count + (size_t)desc->output_count;
    bool has_views = desc->code_length || desc->prologue.length || desc->family == RN_ATTENTION;
    size_t view_count = has_views ? (size_t)desc->input_count : 0;
    desc->operands = rn_arena_copy(arena, desc->operands, operand_count, sizeof(rn_operand));
    desc->code = rn_arena_copy(arena, desc->code, (size_t)desc->code_length, sizeof(rn_instr));
    desc->views = rn_arena_copy(arena, desc->views, view_count, sizeof(rn_view));
    desc->pieces = rn_arena_copy(arena, desc->pieces, (size_t)desc->piece_count, sizeof(rn_piece));
    if (desc->family == RN_CUSTOM) {
        rn_custom_desc *custom = &desc->custom;
        size_t count = (size_t)custom->argument_count + (size_t)custom->result_count;
        custom->types = rn_arena_copy(arena, custom->types, count, sizeof(rn_type));
        if (!custom->types)
            return RN_OUT_OF_MEMORY;
    }
    rn_code *prologue = &desc->prologue;
    if (prologue->length) {
        prologue->instrs =
            rn_arena_copy(arena, prologue->instrs, (size_t)prologue->length, sizeof(rn_instr));
        if (!prologue->instrs)
            return RN_OUT_OF_MEMORY;
    }
    return desc->operands && desc->code && desc->views && desc->pieces ? RN_OK : RN_OUT_OF_MEMORY;
}

void rn_kernel_simplify(rn_kernel_desc *desc) {
    if (desc->family == RN_MAP)
        rn_views_simplify(&desc->map, (rn_view *)desc->views, desc->input_count);
    for (int i = 0; i < desc->piece_count; i++) {
        rn_piece *piece = (rn_piece *)&desc->pieces[i];
        rn_view views[] = {piece->from, piece->to};
        rn_views_simplify(&piece->shape, views, 2);
        piece->from = views[0];
        piece->to = views[1];
    }
}

static void add_code(const rn_kernel_desc *desc, rn_code code, rn_fingerprint *fingerprint) {
    rn_fingerprint_add(fingerprint, code.instrs, (size_t)code.length * sizeof *code.instrs);
    add_ints(fingerprint, code.shape.dims, code.shape.rank);
    for (int i = 0; i < code.length; i++)
        if (code.instrs[i].opcode == RN_EW_LOAD)
            add_view(fingerprint, &desc->views[code.instrs[i].slot], code.shape.rank);
}

void rn_kernel_fingerprint(const rn_kernel_desc *desc, rn_fingerprint *fingerprint) {
    ADD_INTS(fingerprint, desc->family, desc->input_count, desc->output_count, desc->piece_count);
    for (int i = 0; i < desc->input_count + desc->output_count; i++)
        ADD_INTS(fingerprint, desc->operands[i].dtype, desc->operands[i].count);
    if (desc->prologue.length)
        add_code(desc, desc->prologue, fingerprint);
    if (desc->code_length)
        add_code(desc, rn_kernel_code(desc), fingerprint);
    families[desc->family].add_details(desc, fingerprint);
}

uint32_t rn_kernel_host_inputs(const rn_kernel_desc *desc) {
    return desc->family == RN_RANDOM;
}

bool rn_kernel_is_move(const rn_kernel_desc *desc) {
    return desc->family == RN_MAP && desc->code_length == 2 && desc->code[0].opcode == RN_EW_LOAD;
}

rn_opcode rn_kernel_lone_opcode(const rn_kernel_desc *desc) {
    int arity = desc->input_count;
    if (desc->family != RN_MAP || desc->code_length != arity + 2)
        return RN_EW_LOAD;
    const rn_instr *instr = &desc->code[arity];
    bool is_lone = rn_opcodes[instr->opcode].arity == arity && instr[1].args[0] == arity;
    for (int i = 0; is_lone && i < arity; i++)
        is_lone = desc->code[i].opcode == RN_EW_LOAD && desc->code[instr->args[i]].slot == i;
    return is_lone ? (rn_opcode)instr->opcode : RN_EW_LOAD;
}

rn_shape rn_product_rows(const rn_kernel_desc *desc) {
    int64_t columns =
        rn_family_has_windows(desc->family) ? desc->image.out_channels : desc->matmul.n;
    return (rn_shape){2, {desc->operands[desc->input_count].count / columns, columns}};
}

rn_code rn_kernel_code(const rn_kernel_desc *desc) {
    rn_code code = {desc->code, desc->code_length, desc->epilogue_shape};
    if (desc->family == RN_MAP)
        code.shape = desc->map;
    else if (rn_family_is_product(desc->family))
        code.shape = rn_product_rows(desc);
    return code;
}

static const rn_instr *find_access(const rn_instr *instrs, int length, rn_opcode opcode, int slot) {
    for (int i = 0; i < length; i++)
        if (instrs[i].opcode == opcode && instrs[i].slot == slot)
            return &instrs[i];
    return NULL;
}

rn_operand rn_core_input(const rn_kernel_desc *desc) {
    const rn_code *prologue = &desc->prologue;
    const rn_instr *store = find_access(prologue->instrs, prologue->length, RN_EW_STORE, 0);
    if (!store)
        return desc->operands[0];
    return (rn_operand){(rn_dtype)store->dtype, rn_shape_count(&prologue->shape)};
}

rn_operand rn_core_result(const rn_kernel_desc *desc) {
    rn_operand result = desc->operands[desc->input_count];
    const rn_instr *load = find_access(desc->code, desc->code_length, RN_EW_LOAD, 0);
    if (load && desc->family != RN_MAP)
        result.dtype = (rn_dtype)load->dtype;
    return result;
}

int rn_core_input_count(const rn_kernel_desc *desc) {
    if (desc->family == RN_MAP || (!desc->code_length && !desc->prologue.length))
        return desc->input_count;
    if (desc->family == RN_POOL_GRAD && !desc->image.average)
        return 3;
    if (desc->family == RN_RESAMPLE)
        return desc->resample.blends ? 5 : 3;
    if (rn_family_is_integer_product(desc->family))
        return RN_INTEGER_INPUTS;
    if (desc->family == RN_NARROW_MATMUL)
        return narrow_input_count(&desc->narrow);
    return rn_family_is_product(desc->family) ? 2 : 1;
}

bool rn_prologue_reads(const rn_kernel_desc *desc, int input) {
    return find_access(desc->prologue.instrs, desc->prologue.length, RN_EW_LOAD, input) != NULL;
}

void rn_matmul_simplify(rn_matmul_desc *product) {
    rn_view views[] = {product->a.batches, product->b.batches};
    rn_views_simplify(&product->batch, views, 2);
    product->a.batches = views[0];
    product->b.batches = views[1];
}

void rn_matmul_fold_batch(rn_matmul_desc *product, int64_t most_rows) {
    rn_matmul_simplify(product);
    int last = product->batch.rank - 1;
    const rn_matrix *a = &product->a;
    bool lie_end_to_end = !a->transposed && a->batches.strides[last] == product->m * a->leading;
    bool share_b = product->b.batches.strides[last] == 0;
    int64_t rows = product->m * product->batch.dims[last];
    if (!lie_end_to_end || !share_b || rows > most_rows)
        return;
    product->m = rows;
    product->batch.dims[last] = 1;
    rn_matmul_simplify(product);
}

bool rn_kernel_can_fault(const rn_kernel_desc *desc) {
    for (int i = 0; i < desc->code_length; i++) {
        rn_opcode opcode = (rn_opcode)desc->code[i].opcode;
        bool partial = opcode == RN_EW_DIV || opcode == RN_EW_MOD || opcode == RN_EW_FLOOR_DIV ||
                       opcode == RN_EW_FLOOR_MOD || opcode == RN_EW_POW;
        if (partial && rn_dtype_in((rn_dtype)desc->code[i].dtype, RN_INTEGERS))
            return true;
    }
    return desc->family == RN_GATHER || desc->family == RN_SCATTER;
}

rn_status rn_fault_status(rn_fault fault, int64_t index, int64_t length) {
    if (fault == RN_FAULT_DIVISION)
        return rn_fail(RN_INVALID_ARGUMENT, "integer division by zero");
    if (fault == RN_FAULT_POWER)
        return rn_fail(RN_INVALID_ARGUMENT, "an integer cannot be raised to a negative power");
    if (fault == RN_FAULT_INDEX)
        return rn_fail(RN_INVALID_ARGUMENT, "index %lld is out of range for an axis of size %lld",
                       (long long)index, (long long)length);
    return RN_OK;
}
