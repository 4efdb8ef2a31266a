/* Printing kernel descriptors. Fields that have their usual value are left out. */
#include "ops/kernel_print.h"

#include "ops/attention.h"

static void print_ints(const int64_t *ints, int count, rn_text *text) {
    rn_text_printf(text, "[");
    for (int i = 0; i < count; i++)
        rn_text_printf(text, "%s%lld", i ? ", " : "", (long long)ints[i]);
    rn_text_printf(text, "]");
}

static void print_opcode(rn_opcode opcode, rn_text *text) {
    for (const char *c = rn_opcodes[opcode].name; *c; c++)
        rn_text_printf(text, "%c", *c >= 'A' && *c <= 'Z' ? *c - 'A' + 'a' : *c);
}

static void print_view(const rn_view *view, const rn_shape *shape, rn_text *text) {
    if (rn_view_is_dense(view, shape))
        return;
    if (view->offset)
        rn_text_printf(text, " offset=%lld", (long long)view->offset);
    rn_text_printf(text, " strides=");
    print_ints(view->strides, shape->rank, text);
}

void rn_scalar_print(rn_dtype dtype, rn_scalar value, rn_text *text) {
    if (rn_dtype_in(dtype, RN_FLOATS))
        rn_text_printf(text, "%s", rn_number_label(value.f).text);
    else if (dtype == RN_U64)
        rn_text_printf(text, "%llu", (unsigned long long)value.u);
    else
        rn_text_printf(text, "%lld", (long long)value.i);
}

/* ---- Fields ---- */

static void print_shape(const rn_kernel_desc *desc, rn_text *text) {
    rn_text_printf(text, "shape=");
    print_ints(desc->map.dims, desc->map.rank, text);
}

static void print_assembly(const rn_kernel_desc *desc, rn_text *text) {
    rn_text_printf(text, "pieces=%d", desc->piece_count);
}

static void print_axis(const rn_kernel_desc *desc, rn_text *text) {
    static const char *const normalizations[RN_NORMALIZATION_COUNT] = {
        [RN_SOFTMAX] = "softmax",
        [RN_LOG_SOFTMAX] = "log_softmax",
        [RN_STANDARDIZE] = "standardize",
        [RN_ROOT_MEAN_SQUARE] = "root_mean_square"};
    const rn_axis_desc *axis = &desc->axis;
    if (desc->family == RN_NORMALIZE)
        rn_text_printf(text, "%s", normalizations[axis->normalization]);
    else
        print_opcode(axis->combine, text);
    rn_text_printf(text, ", outer=%lld, length=%lld, inner=%lld%s%s", (long long)axis->outer,
                   (long long)axis->length, (long long)axis->inner,
                   axis->exclusive ? ", exclusive" : "", axis->reverse ? ", reverse" : "");
    if (axis->epsilon != 0)
        rn_text_printf(text, ", epsilon=%s", rn_number_label(axis->epsilon).text);
}

static void print_gather(const rn_kernel_desc *desc, rn_text *text) {
    const rn_gather_desc *gather = &desc->gather;
    if (desc->family == RN_SCATTER) {
        print_opcode(gather->combine, text);
        rn_text_printf(text, "%s", gather->skips_negative ? " skipping negative indices" : "");
        rn_text_printf(text, gather->is_in_place ? " in place, " : ", ");
    }
    rn_text_printf(text, "batch=%lld, outer=%lld, count=%lld, inner=%lld%s, lengths=",
                   (long long)gather->batch, (long long)gather->outer, (long long)gather->count,
                   (long long)gather->inner, gather->wrap_negative ? ", wrap_negative" : "");
    print_ints(gather->lengths, gather->depth, text);
}

static void print_top_k(const rn_kernel_desc *desc, rn_text *text) {
    rn_text_printf(text, "rows=%lld, length=%lld, k=%lld", (long long)desc->top_k.rows,
                   (long long)desc->top_k.length, (long long)desc->top_k.k);
}

static void print_suppress(const rn_kernel_desc *desc, rn_text *text) {
    rn_text_printf(text, "batch=%lld, classes=%lld, count=%lld", (long long)desc->suppress.batch,
                   (long long)desc->suppress.classes, (long long)desc->suppress.count);
}

static void print_matrix(const char *name, const rn_matrix *matrix, int batch_rank,
                         int64_t dense_leading, rn_text *text) {
    if (matrix->transposed)
        rn_text_printf(text, ", %s.transposed", name);
    if (matrix->leading != dense_leading)
        rn_text_printf(text, ", %s.leading=%lld", name, (long long)matrix->leading);
    if (matrix->batches.offset)
        rn_text_printf(text, ", %s.offset=%lld", name, (long long)matrix->batches.offset);
    if (!batch_rank)
        return;
    rn_text_printf(text, ", %s.strides=", name);
    print_ints(matrix->batches.strides, batch_rank, text);
}

static void print_matmul(const rn_kernel_desc *desc, rn_text *text) {
    const rn_matmul_desc *p = &desc->matmul;
    rn_text_printf(text, "m=%lld, n=%lld, k=%lld", (long long)p->m, (long long)p->n,
                   (long long)p->k);
    if (p->batch.rank) {
        rn_text_printf(text, ", batch=");
        print_ints(p->batch.dims, p->batch.rank, text);
    }
    print_matrix("a", &p->a, p->batch.rank, p->a.transposed ? p->m : p->k, text);
    print_matrix("b", &p->b, p->batch.rank, p->b.transposed ? p->k : p->n, text);
}

static void print_narrow(const rn_kernel_desc *desc, rn_text *text) {
    const rn_matmul_desc *p = &desc->matmul;
    const rn_narrow_desc *narrow = &desc->narrow;
    rn_text_printf(text, "m=%lld, n=%lld, k=%lld, bits=%d", (long long)p->m, (long long)p->n,
                   (long long)p->k, narrow->bits);
    if (narrow->block_size)
        rn_text_printf(text, ", block_size=%lld%s", (long long)narrow->block_size,
                       narrow->may_round_input ? ", may_round_input" : "");
}

static void print_attention(const rn_kernel_desc *desc, rn_text *text) {
    const rn_attention_desc *a = &desc->attention;
    rn_text_printf(text,
                   "heads=%lld, key_heads=%lld, queries=%lld, keys=%lld, size=%lld, "
                   "value_size=%lld, scale=%s%s, batch=",
                   (long long)a->heads, (long long)a->key_heads, (long long)a->queries,
                   (long long)a->keys, (long long)a->size, (long long)a->value_size,
                   rn_number_label(a->scale).text, a->causal ? ", causal" : "");
    print_ints(a->batch.dims, a->batch.rank, text);
    if (a->appended)
        rn_text_printf(text, ", appended=%lld", (long long)a->appended);
    if (!a->literal)
        return;
    for (int i = RN_FIRST_MASK; i < rn_attention_masks_end(desc); i++) {
        rn_text_printf(text,
                       ", %s=", i < rn_attention_first_weight_mask(desc) ? "mask" : "weight_mask");
        print_opcode(a->masks[i - RN_FIRST_MASK].combine, text);
    }
    rn_text_printf(text, ", literal%s", a->zeroes_nan ? ", zeroes_nan" : "");
}

static void print_pair(const char *name, int64_t rows, int64_t columns, int64_t usual,
                       rn_text *text) {
    if (rows != usual || columns != usual)
        rn_text_printf(text, ", %s=%lldx%lld", name, (long long)rows, (long long)columns);
}

static void print_image(const rn_kernel_desc *desc, rn_text *text) {
    const rn_image_desc *d = &desc->image;
    bool is_pool = desc->family == RN_POOL || desc->family == RN_POOL_GRAD;
    if (is_pool)
        rn_text_printf(text, "%s, ", d->average ? "average" : "max");
    rn_text_printf(text, "batch=%lld, channels=%lld", (long long)d->batch, (long long)d->channels);
    if (!is_pool)
        rn_text_printf(text, ", out_channels=%lld", (long long)d->out_channels);
    if (!is_pool && d->groups > 1)
        rn_text_printf(text, ", groups=%lld", (long long)d->groups);
    print_pair("input", d->rows.input, d->columns.input, 0, text);
    print_pair("output", d->rows.output, d->columns.output, 0, text);
    print_pair("window", d->rows.size, d->columns.size, 0, text);
    print_pair("stride", d->rows.stride, d->columns.stride, 1, text);
    print_pair("dilation", d->rows.dilation, d->columns.dilation, 1, text);
    print_pair("padding", d->rows.pad_before, d->columns.pad_before, 0, text);
}

static void print_fourier(const rn_kernel_desc *desc, rn_text *text) {
    const rn_fourier_desc *d = &desc->fourier;
    rn_text_printf(text, "rows=%lld, length=%lld, sign=%d", (long long)d->rows,
                   (long long)d->length, d->sign);
    print_pair("from", d->from.count, d->from.parts, 0, text);
    print_pair("to", d->to.count, d->to.parts, 0, text);
}

static void print_resample(const rn_kernel_desc *desc, rn_text *text) {
    const rn_resample_desc *r = &desc->resample;
    rn_text_printf(text, "outer=%lld, inner=%lld", (long long)r->outer, (long long)r->inner);
    print_pair("input", r->axes[0].input, r->axes[1].input, 0, text);
    print_pair("output", r->axes[0].output, r->axes[1].output, 0, text);
    print_pair("taps", r->axes[0].taps, r->axes[1].taps, 1, text);
}

static void print_random(const rn_kernel_desc *desc, rn_text *text) {
    static const char *const names[] = {
        [RN_RANDOM_BITS] = "bits", [RN_RANDOM_UNIFORM] = "uniform", [RN_RANDOM_NORMAL] = "normal"};
    rn_text_printf(text, "%s", names[desc->distribution]);
}

void rn_kernel_print_fields(const rn_kernel_desc *desc, rn_text *text) {
    static void (*const printers[RN_FAMILY_COUNT])(const rn_kernel_desc *, rn_text *) = {
        [RN_MAP] = print_shape,
        [RN_ASSEMBLE] = print_assembly,
        [RN_REDUCE] = print_axis,
        [RN_ARG_REDUCE] = print_axis,
        [RN_SCAN] = print_axis,
        [RN_NORMALIZE] = print_axis,
        [RN_GATHER] = print_gather,
        [RN_TOP_K] = print_top_k,
        [RN_MATMUL] = print_matmul,
        [RN_CONV] = print_image,
        [RN_POOL] = print_image,
        [RN_RANDOM] = print_random,
        [RN_COMPACT] = print_shape,
        [RN_SCATTER] = print_gather,
        [RN_CONV_INPUT_GRAD] = print_image,
        [RN_CONV_FILTER_GRAD] = print_image,
        [RN_POOL_GRAD] = print_image,
        [RN_FOURIER] = print_fourier,
        [RN_RESAMPLE] = print_resample,
        [RN_SUPPRESS] = print_suppress,
        [RN_ATTENTION] = print_attention,
        [RN_INTEGER_MATMUL] = print_matmul,
        [RN_INTEGER_CONV] = print_image,
        [RN_NARROW_MATMUL] = print_narrow,
    };
    if (printers[desc->family])
        printers[desc->family](desc, text);
}

/* ---- Bodies ---- */

static void print_instr(const rn_kernel_desc *desc, const rn_code *code, int index,
                        const int *numbers, rn_text *text) {
    const rn_instr *instr = &code->instrs[index];
    rn_dtype dtype = (rn_dtype)instr->dtype;
    bool is_prologue = code == &desc->prologue;
    if (instr->opcode == RN_EW_STORE && is_prologue && instr->slot == 0) {
        rn_text_printf(text, "yield r%d", instr->args[0]);
        return;
    }
    if (instr->opcode == RN_EW_STORE) {
        rn_text_printf(text, "store %%%d, r%d", numbers[desc->input_count + instr->slot],
                       instr->args[0]);
        return;
    }
    rn_text_printf(text, "r%d = ", index);
    if (instr->opcode == RN_EW_CONST) {
        rn_scalar_print(dtype, instr->constant, text);
    } else if (instr->opcode != RN_EW_LOAD) {
        print_opcode((rn_opcode)instr->opcode, text);
        for (int i = 0; i < rn_opcodes[instr->opcode].arity; i++)
            rn_text_printf(text, "%s r%d", i ? "," : "", instr->args[i]);
        if (instr->opcode == RN_EW_CAST)
            rn_text_printf(text, " to %s", rn_dtype_name(dtype));
    } else if (desc->family != RN_MAP && !is_prologue && instr->slot == 0) {
        rn_text_printf(text, "%s", desc->epilogue_shape.rank ? "result" : "product");
    } else {
        rn_text_printf(text, "load %%%d", numbers[instr->slot]);
        print_view(&desc->views[instr->slot], &code->shape, text);
    }
}

/* A title is for code whose shape is not among the kernel's fields. */
static void print_code(const rn_kernel_desc *desc, const rn_code *code, const char *title,
                       const int *numbers, int indent, rn_text *text) {
    if (title) {
        rn_text_printf(text, "%*s%s ", indent, "", title);
        print_ints(code->shape.dims, code->shape.rank, text);
        rn_text_printf(text, "\n");
    }
    for (int i = 0; i < code->length; i++) {
        rn_text_printf(text, "%*s", indent, "");
        print_instr(desc, code, i, numbers, text);
        rn_text_printf(text, "\n");
    }
}

void rn_kernel_print_body(const rn_kernel_desc *desc, const int *numbers, int indent,
                          rn_text *text) {
    if (desc->prologue.length)
        print_code(desc, &desc->prologue, "prologue", numbers, indent, text);
    if (desc->code_length) {
        rn_code code = rn_kernel_code(desc);
        bool needs_title = desc->prologue.length || desc->epilogue_shape.rank;
        print_code(desc, &code, needs_title ? "epilogue" : NULL, numbers, indent, text);
    }
    for (int i = 0; i < desc->piece_count; i++) {
        const rn_piece *piece = &desc->pieces[i];
        rn_text_printf(text, "%*spiece ", indent, "");
        print_ints(piece->shape.dims, piece->shape.rank, text);
        rn_text_printf(text, " from %%%d", numbers[piece->input]);
        print_view(&piece->from, &piece->shape, text);
        rn_text_printf(text, " to %%%d", numbers[desc->input_count]);
        print_view(&piece->to, &piece->shape, text);
        rn_text_printf(text, "\n");
    }
}
