/* Products of floats by narrow weights, which stay narrow in memory. There are four ways:
 *
 *     direct    A few rows take as long as reading the weights does. Each row meets a panel's
 *               weights as they are decoded in registers.
 *     widened   Many rows repay widening a block of the weights into the cache, for the f32 GEMM.
 *     rounded   Where the model allows it, rows are rounded to bytes, for integer dot products.
 *     paired    Many rows of bf16 by bf16 use the processor's own instruction, if it has one.
 *
 * An item is a block of rows by a few columns. Each thread stages the rows that it needs in its own
 * workspace, so that the whole product is one parallel for. */
#include <stdio.h>

#include "devices/cpu/elementwise/loops.h"
#include "devices/cpu/gemm/gemm.h"
#include "devices/cpu/narrow/panels.h"

enum {
    MAX_DIRECT_ROWS = 4, /* widening costs about as much as three rows do */
    MAX_ROUNDED_ROWS = 64,
    MAX_WIDENED_ROWS = 480,
    WIDENED_BYTES = 96 * 1024, /* of a block, which shares the L2 cache with the rows */
    MAX_COLUMNS = 256
};

/* For each vector of weights: to decode it, and then for each row. */
static const double decoding_cycles = 1, float_cycles = 0.5, rounded_cycles = 0.2;

typedef enum way { DIRECT, WIDENED, ROUNDED, PAIRED } way;

static const size_t staged_sizes[] = {[DIRECT] = 4, [WIDENED] = 4, [ROUNDED] = 1, [PAIRED] = 2};

/* The packed inputs, by rn_narrow_input. */
typedef struct packed_weights {
    rn_cpu_panels inputs[RN_NARROW_ZERO_POINTS + 1];
} packed_weights;

typedef struct narrow_kernel {
    rn_cpu_kernel base;
    way way;
    const rn_cpu_narrow_loops *loops;
    packed_weights weights;
    /* If they are not constants, each block of them is packed at these offsets in the workspace. */
    bool is_prepacked;
    size_t pack_buffers[RN_NARROW_ZERO_POINTS + 1];
    rn_cpu_narrow_panel whole; /* all but its addresses and columns */
    int64_t padded_depth;
    int64_t item_panels, item_columns, items_across, block_rows, block_columns, block_depth;
    bool has_halves;                                /* as its input and result */
    bool stages;                                    /* or else it reads the input in place */
    size_t values, facts, spare_row, widened, sums; /* in the workspace */
    const int64_t *row_offsets, *depth_offsets;
    rn_cpu_epilogue epilogue;
} narrow_kernel;

/* One rectangle of the result: where its weights are, and where its f32 sums go. */
typedef struct work {
    const rn_cpu_rect *rect;
    const packed_weights *weights;
    int64_t first_column; /* among those weights */
    float *sums;
    int64_t stride;
} work;

static rn_cpu_staged_rows staged_row(const rn_cpu_call *call, int64_t row) {
    const narrow_kernel *kernel = call->kernel;
    size_t size = staged_sizes[kernel->way];
    return (rn_cpu_staged_rows){
        rn_cpu_element(call->workspace + kernel->values, row * kernel->padded_depth, size),
        (rn_cpu_group_facts *)(call->workspace + kernel->facts) + row * kernel->whole.groups};
}

static void stage_rows(const rn_cpu_call *call, const rn_cpu_rect *rect) {
    const narrow_kernel *kernel = call->kernel;
    const rn_kernel_desc *desc = kernel->base.desc;
    rn_dtype dtype = desc->operands[RN_NARROW_X].dtype;
    int64_t k = desc->matmul.k;
    for (int64_t i = 0; i < rect->rows; i++) {
        rn_cpu_staged_rows to = staged_row(call, i);
        const void *x =
            rn_cpu_element(call->operands[RN_NARROW_X], (rect->row + i) * k, rn_dtype_size(dtype));
        if (kernel->way == PAIRED) {
            memset(to.values, 0, (size_t)kernel->padded_depth * staged_sizes[PAIRED]);
            memcpy(to.values, x, (size_t)k * staged_sizes[PAIRED]);
            continue;
        }
        float *row =
            kernel->way == ROUNDED ? (void *)(call->workspace + kernel->spare_row) : to.values;
        if (kernel->has_halves)
            (void)kernel->base.isa->to_f32[dtype](row, x, x, NULL, k);
        else
            memcpy(row, x, (size_t)k * sizeof *row);
        memset(row + k, 0, (size_t)(kernel->padded_depth - k) * sizeof *row);
        if (kernel->way == ROUNDED)
            kernel->loops->round(&kernel->whole, to, row);
        else if (kernel->way == DIRECT && kernel->loops->stage)
            kernel->loops->stage(&kernel->whole, to, row);
    }
}

/* The panel that starts at that column of the rectangle, from depth k on. */
static rn_cpu_narrow_panel panel_at(const narrow_kernel *kernel, const work *w, int64_t column,
                                    int64_t k) {
    const rn_cpu_panels *inputs = w->weights->inputs, *words = &inputs[RN_NARROW_WEIGHTS];
    const rn_narrow_desc *format = &kernel->base.desc->narrow;
    rn_cpu_narrow_panel panel = kernel->whole;
    int64_t block = 0;
    if (k && format->block_size) {
        block = k / format->block_size;
        panel.groups_into_block = k % format->block_size / panel.group_size;
    }
    column += w->first_column;
    int64_t start = column * words->units * words->unit_bytes + k * format->bits / 8 * words->width;
    panel.words = (const char *)words->data + start;
    panel.words_apart = words->units * words->unit_bytes * words->width / (int64_t)sizeof(uint32_t);
    panel.numbers_apart = inputs[RN_NARROW_SCALES].units * words->width;
    panel.scales = rn_cpu_block_numbers_at(&inputs[RN_NARROW_SCALES], column, block);
    panel.zero_points = rn_cpu_block_numbers_at(&inputs[RN_NARROW_ZERO_POINTS], column, block);
    return panel;
}

static void skip_numbers(rn_cpu_block_numbers *numbers, int64_t count) {
    if (numbers->data)
        numbers->data = rn_cpu_element(numbers->data, count, numbers->is_f16 ? 2 : sizeof(float));
}

/* This is much quicker than panel_at, which took a sixth of the time of a row by 4-bit weights. */
static void skip_panels(rn_cpu_narrow_panel *panel, int64_t count) {
    panel->words = (const uint32_t *)panel->words + count * panel->words_apart;
    skip_numbers(&panel->scales, count * panel->numbers_apart);
    skip_numbers(&panel->zero_points, count * panel->numbers_apart);
}

static void multiply_directly(const rn_cpu_call *call, const work *w) {
    const narrow_kernel *kernel = call->kernel;
    const rn_cpu_narrow_loops *loops = kernel->loops;
    bool is_rounded = kernel->way != DIRECT;
    rn_cpu_narrow_product *single = is_rounded ? loops->multiply_rounded_row : loops->multiply_row;
    rn_cpu_narrow_panel panel = panel_at(kernel, w, 0, 0);
    for (int64_t j = 0; j < w->rect->columns; j += kernel->item_columns) {
        panel.columns = RN_MIN(w->rect->columns - j, kernel->item_columns);
        for (int64_t i = 0; i < w->rect->rows;) {
            bool fills_tile = is_rounded && i + RN_CPU_ROUNDED_ROWS <= w->rect->rows;
            (fills_tile ? loops->multiply_rounded_tile : single)(
                &panel, staged_row(call, i), w->sums + i * w->stride + j, w->stride);
            i += fills_tile ? RN_CPU_ROUNDED_ROWS : 1;
        }
        skip_panels(&panel, kernel->item_panels);
    }
}

static void multiply_widened(const rn_cpu_call *call, const work *w) {
    const narrow_kernel *kernel = call->kernel;
    const rn_cpu_microkernels *gemm = &kernel->base.isa->f32_gemm;
    int64_t depth = kernel->base.desc->matmul.k, width = gemm->tile_columns;
    const float *x = kernel->stages
                         ? staged_row(call, 0).values
                         : (const float *)call->operands[RN_NARROW_X] + w->rect->row * depth;
    float *widened = (float *)(call->workspace + kernel->widened);
    rn_cpu_gemm_block block = {.rows = w->rect->rows,
                               .columns = w->rect->columns,
                               .row_offsets = kernel->row_offsets,
                               .depth_offsets = kernel->depth_offsets,
                               .b = widened,
                               .b_stride = width,
                               .panel_width = width,
                               .panel_stride = kernel->block_depth * width,
                               .c = w->sums,
                               .c_stride = w->stride};
    for (int64_t k = 0; k < depth; k += block.depth) {
        block.depth = RN_MIN(depth - k, kernel->block_depth);
        for (int64_t j = 0; j < block.columns; j += rn_cpu_narrow_width(kernel->base.isa)) {
            rn_cpu_narrow_panel panel = panel_at(kernel, w, j, k);
            panel.groups = rn_cpu_divide_up(block.depth, panel.group_size);
            kernel->loops->widen(&panel, widened + j / width * block.panel_stride + j % width,
                                 width);
        }
        block.a = x + k;
        block.accumulate = k > 0;
        gemm->multiply(&block);
    }
}

static void pack_operands(const rn_cpu_call *call, const rn_cpu_rect *rect, packed_weights *out) {
    const narrow_kernel *kernel = call->kernel;
    *out = kernel->weights;
    for (int i = RN_NARROW_WEIGHTS; i < rn_core_input_count(kernel->base.desc); i++)
        out->inputs[i] =
            rn_cpu_pack_columns(&out->inputs[i], call->workspace + kernel->pack_buffers[i],
                                call->operands[i], rect->column, rect->columns);
}

static rn_fault multiply_rect(const rn_cpu_call *call, const rn_cpu_rect *rect) {
    const narrow_kernel *kernel = call->kernel;
    const rn_kernel_desc *desc = kernel->base.desc;
    rn_dtype dtype = desc->operands[RN_NARROW_X].dtype;
    int64_t n = desc->matmul.n;
    void *out = rn_cpu_element(call->operands[desc->input_count], rect->row * n + rect->column,
                               rn_dtype_size(dtype));
    work w = {rect, &kernel->weights, rect->column, out, n};
    packed_weights own;
    if (!kernel->is_prepacked) {
        pack_operands(call, rect, &own);
        w.weights = &own;
        w.first_column = 0;
    }
    if (kernel->has_halves) {
        w.sums = (float *)(call->workspace + kernel->sums);
        w.stride = kernel->block_columns;
    }
    (kernel->way == WIDENED ? multiply_widened : multiply_directly)(call, &w);
    for (int64_t i = 0; kernel->has_halves && i < rect->rows; i++, w.sums += w.stride)
        (void)kernel->base.isa->from_f32[dtype]((uint16_t *)out + i * n, w.sums, w.sums, NULL,
                                                rect->columns);
    return rn_cpu_epilogue_run(&kernel->epilogue, call, rect);
}

/* A thread's state is the row after those that it has staged. */
static rn_fault multiply_items(const rn_cpu_call *call, int64_t first, int64_t end) {
    const narrow_kernel *kernel = call->kernel;
    const rn_matmul_desc *p = &kernel->base.desc->matmul;
    int64_t *staged_end = call->thread_state;
    rn_fault fault = RN_NO_FAULT;
    while (first < end) {
        rn_cpu_rect rect = {.row = first / kernel->items_across * kernel->block_rows,
                            .column = first % kernel->items_across * kernel->item_columns};
        int64_t left = RN_MIN(p->n - rect.column, (end - first) * kernel->item_columns);
        rect.rows = RN_MIN(p->m - rect.row, kernel->block_rows);
        rect.columns = RN_MIN(left, kernel->block_columns);
        if (kernel->stages && *staged_end != rect.row + rect.rows)
            stage_rows(call, &rect);
        *staged_end = rect.row + rect.rows;
        fault = rn_cpu_greater_fault(fault, multiply_rect(call, &rect));
        first += rn_cpu_divide_up(rect.columns, kernel->item_columns);
    }
    return fault;
}

/* ---- Preparing ---- */

static rn_cpu_narrow_format format_of(const rn_kernel_desc *desc) {
    rn_dtype dtype = desc->operands[RN_NARROW_WEIGHTS].dtype;
    if (dtype == RN_U8)
        return (rn_cpu_narrow_format)(RN_CPU_2_BITS + desc->narrow.bits / 4);
    return dtype == RN_F16 ? RN_CPU_F16_WEIGHTS : RN_CPU_BF16_WEIGHTS;
}

static double estimate_nanoseconds(const narrow_kernel *kernel) {
    const rn_cpu_kernel *base = &kernel->base;
    const rn_matmul_desc *p = &base->desc->matmul;
    double vectors = (double)p->k * (double)rn_cpu_divide_up(p->n, base->isa->f32_gemm.lanes);
    double cycles =
        decoding_cycles + (double)p->m * (kernel->way == ROUNDED ? rounded_cycles : float_cycles);
    double reading = rn_cpu_reading_nanoseconds(p->k * p->n * base->desc->narrow.bits / 8);
    return RN_MAX(RN_CPU_NANOSECONDS_PER_CYCLE * vectors * cycles, reading);
}

/* Rows that go singly take several panels at once, as long as every thread still gets some. */
static int64_t count_item_panels(const narrow_kernel *kernel) {
    const rn_matmul_desc *p = &kernel->base.desc->matmul;
    if (kernel->way != DIRECT && (kernel->way != ROUNDED || p->m >= RN_CPU_ROUNDED_ROWS))
        return 1;
    int64_t threads = rn_cpu_useful_threads(kernel->base.threads, estimate_nanoseconds(kernel));
    int64_t each = rn_cpu_divide_up(p->n, threads * rn_cpu_narrow_width(kernel->base.isa));
    return rn_cpu_balanced_size(each, RN_CPU_STREAMED_PANELS, 1);
}

static void choose_blocks(narrow_kernel *kernel) {
    const rn_kernel_desc *desc = kernel->base.desc;
    const rn_matmul_desc *p = &desc->matmul;
    int64_t block_size = desc->narrow.block_size;
    int64_t group = block_size % RN_CPU_LONG_GROUP ? RN_CPU_SHORT_GROUP : RN_CPU_LONG_GROUP;
    kernel->whole = (rn_cpu_narrow_panel){.groups = rn_cpu_divide_up(p->k, group),
                                          .group_size = group,
                                          .groups_per_block = block_size / group};
    kernel->padded_depth = kernel->whole.groups * group;
    kernel->item_panels = count_item_panels(kernel);
    kernel->item_columns = kernel->item_panels * rn_cpu_narrow_width(kernel->base.isa);
    kernel->block_columns = MAX_COLUMNS / kernel->item_columns * kernel->item_columns;
    kernel->block_rows =
        RN_MIN(p->m, rn_cpu_balanced_size(p->m, MAX_ROUNDED_ROWS, RN_CPU_ROUNDED_ROWS));
    if (kernel->way == WIDENED) {
        int64_t width = kernel->item_columns = kernel->base.isa->f32_gemm.tile_columns;
        kernel->block_depth = rn_cpu_balanced_size(p->k, RN_CPU_MAX_BLOCK_DEPTH, group);
        int64_t cached = WIDENED_BYTES / (int64_t)sizeof(float) / kernel->block_depth;
        kernel->block_columns = RN_MIN(cached, MAX_COLUMNS) / width * width;
        kernel->block_rows = rn_cpu_balanced_size(p->m, MAX_WIDENED_ROWS, RN_CPU_TILE_ROWS);
    }
    kernel->items_across = rn_cpu_divide_up(p->n, kernel->item_columns);
}

static size_t reserve_floats(narrow_kernel *kernel, int64_t count) {
    return rn_cpu_reserve_workspace(&kernel->base, (size_t)count * sizeof(float));
}

static rn_status reserve_workspace(narrow_kernel *kernel) {
    rn_cpu_kernel *base = &kernel->base;
    int64_t rows = kernel->block_rows, values = rows * kernel->padded_depth;
    RN_TRY(rn_cpu_epilogue_prepare(base, base->desc->matmul.n, false, &kernel->epilogue));
    if (kernel->stages) {
        kernel->values = rn_cpu_reserve_workspace(base, (size_t)values * staged_sizes[kernel->way]);
        kernel->facts = reserve_floats(kernel, 2 * rows * kernel->whole.groups);
        kernel->spare_row = reserve_floats(kernel, kernel->padded_depth);
    }
    if (kernel->has_halves)
        kernel->sums = reserve_floats(kernel, rows * kernel->block_columns);
    if (kernel->way != WIDENED)
        return RN_OK;
    kernel->widened = reserve_floats(kernel, kernel->block_depth * kernel->block_columns);
    kernel->row_offsets = rn_cpu_list_multiples(
        base, rows, kernel->stages ? kernel->padded_depth : base->desc->matmul.k);
    kernel->depth_offsets = rn_cpu_list_multiples(base, kernel->block_depth, 1);
    return kernel->row_offsets && kernel->depth_offsets ? RN_OK : RN_OUT_OF_MEMORY;
}

static rn_status prepare_weights(narrow_kernel *kernel, rn_constant *const *constants) {
    rn_cpu_kernel *base = &kernel->base;
    int count = rn_core_input_count(base->desc);
    kernel->is_prepacked = true;
    for (int i = RN_NARROW_WEIGHTS; i < count; i++)
        kernel->is_prepacked &= constants[i] != NULL;
    for (int i = RN_NARROW_WEIGHTS; i < count; i++) {
        rn_cpu_panels *panels = &kernel->weights.inputs[i];
        *panels = rn_cpu_panels_of(base, i, base->desc->matmul.n);
        if (kernel->is_prepacked)
            RN_TRY(rn_cpu_prepack_panels(base, constants, i, panels));
        else
            kernel->pack_buffers[i] =
                rn_cpu_reserve_workspace(base, rn_cpu_panel_bytes(panels, kernel->block_columns));
    }
    return RN_OK;
}

static rn_status prepare_narrow(rn_cpu_kernel *base, rn_constant *const *constants) {
    static const char *const names[] = {
        [DIRECT] = "direct", [WIDENED] = "widened", [ROUNDED] = "8-bit", [PAIRED] = "bf16"};
    narrow_kernel *kernel = (narrow_kernel *)base;
    const rn_kernel_desc *desc = base->desc;
    const rn_matmul_desc *p = &desc->matmul;
    kernel->loops = &base->isa->narrow[format_of(desc)];
    kernel->way = p->m <= MAX_DIRECT_ROWS && kernel->loops->multiply_row ? DIRECT : WIDENED;
    if (desc->narrow.may_round_input && kernel->loops->round)
        kernel->way = ROUNDED;
    if (kernel->way == WIDENED && base->cpu->pair_loops &&
        desc->operands[RN_NARROW_X].dtype == RN_BF16 && format_of(desc) == RN_CPU_BF16_WEIGHTS) {
        kernel->way = PAIRED;
        kernel->loops = base->cpu->pair_loops;
    }
    kernel->has_halves = desc->operands[RN_NARROW_X].dtype != RN_F32;
    kernel->stages = kernel->has_halves || kernel->way != WIDENED;
    snprintf(base->name, sizeof base->name, "%s narrow gemm, %s", base->isa->name,
             names[kernel->way]);
    choose_blocks(kernel);
    base->has_thread_state = true;
    rn_cpu_set_task(base, multiply_items,
                    rn_cpu_divide_up(p->m, kernel->block_rows) * kernel->items_across,
                    estimate_nanoseconds(kernel));
    RN_TRY(reserve_workspace(kernel));
    return prepare_weights(kernel, constants);
}

bool rn_cpu_takes_narrow_product(const rn_cpu_isa *isa, const rn_kernel_desc *desc) {
    return isa->narrow[format_of(desc)].widen && desc->narrow.block_size % RN_CPU_SHORT_GROUP == 0;
}

static bool takes_narrow(rn_cpu *cpu, const rn_kernel_desc *desc, rn_constant *const *constants) {
    (void)constants;
    return rn_cpu_takes_narrow_product(cpu->isa, desc);
}

const rn_cpu_method rn_cpu_narrow_matmul_method = {NULL, sizeof(narrow_kernel), takes_narrow,
                                                   prepare_narrow};
