/* The table of kernel families: each one's name, and how its descriptor is hashed. Those hashes
 * find common subexpressions, and name the constants that a session has folded. */
#include "ops/kernel.h"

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
