/* The gradient of a convolution's filter, as a split-K GEMM whose depth is the output pixels:
 *
 *     [taps * channels, pixels] x [pixels, out_channels] = [taps * channels, out_channels]
 *
 * The left operand is the forward convolution's, transposed by swapping its two tables of offsets.
 * The pixels are cut into parts that are summed separately, and a reduction then adds the parts.
 * The cuts depend only on the shape, so the threads cannot change a result. */
#include "devices/cpu/conv/windows.h"
#include "devices/cpu/gemm/gemm.h"

enum {
    BLOCK_ROWS = 288,
    BLOCK_COLUMN_BYTES = 256, /* so that a box's part of dy stays in the L2 cache */
    ENOUGH_ITEMS = 64, /* for the threads; the pixels are cut no further than gives so many */
    MAX_PARTIAL_BYTES = 4 << 20, /* for the partial sums of all the parts */
    MIN_PART_BOXES = 2
};

typedef struct filter_kernel {
    rn_cpu_kernel base; /* its inner kernel adds up the parts */
    const rn_cpu_microkernels *microkernels;
    bool depthwise;
    rn_cpu_windows windows;
    int64_t groups, rows, columns; /* of the matrices that make up the filter */
    int64_t block_rows, block_columns, row_blocks, column_blocks;
    int64_t part_boxes;  /* the boxes in each part */
    int64_t panel_width; /* of a packed panel of dy, or 0 if that is read in place */
    size_t pack_buffer;  /* in the workspace */
    rn_kernel_desc total;
    rn_operand total_operands[2];
    size_t total_scratch; /* in the shared scratch, which starts with the parts' sums */
} filter_kernel;

/* Points the block at the box's part of dy, from `channel` on. `is_packed` says that the previous
 * block has packed the same columns. */
static void find_dy(const rn_cpu_call *call, const rn_cpu_box *box, int64_t channel, bool is_packed,
                    rn_cpu_gemm_block *block) {
    const filter_kernel *kernel = call->kernel;
    int64_t channels = kernel->base.desc->image.out_channels;
    size_t size = kernel->windows.size;
    void *dy = rn_cpu_element(call->operands[1], box->pixel * channels + channel, size);
    if (!kernel->panel_width) {
        block->b = dy;
        block->b_stride = channels;
        block->panel_width = block->panel_stride = kernel->microkernels->tile_columns;
        return;
    }
    char *pack_buffer = call->workspace + kernel->pack_buffer;
    if (!is_packed)
        rn_cpu_pack_panels(kernel->base.isa, size, pack_buffer, kernel->panel_width,
                           (rn_cpu_strided_2d){dy, channels, 1}, block->depth, block->columns);
    block->b = pack_buffer;
    block->b_stride = block->panel_width = kernel->panel_width;
    block->panel_stride = block->depth * kernel->panel_width;
}

/* Adds one box's products to blocks [first, end) of its part's partial sums. */
static void add_box(const rn_cpu_call *call, int64_t index, int64_t first, int64_t end,
                    rn_cpu_staging *staging) {
    const filter_kernel *kernel = call->kernel;
    const rn_image_desc *d = &kernel->base.desc->image;
    const rn_cpu_windows *windows = &kernel->windows;
    rn_cpu_box box = rn_cpu_windows_box(windows, index);
    const void *input = rn_cpu_windows_input(windows, call, &box, staging);
    void *sums = kernel->base.inner ? call->shared : call->operands[2];
    rn_cpu_gemm_block block = {.depth = box.pixels,
                               .depth_offsets = windows->window_offsets,
                               .c_stride = d->out_channels,
                               .accumulate = index % kernel->part_boxes > 0};
    for (int64_t i = first; i < end; i++) {
        int64_t row = i % kernel->row_blocks * kernel->block_rows, strip = i / kernel->row_blocks;
        int64_t column = strip % kernel->column_blocks * kernel->block_columns;
        int64_t group = strip / kernel->column_blocks, channel = group * kernel->columns + column;
        int64_t line = index / kernel->part_boxes * kernel->rows + row;
        block.rows = RN_MIN(kernel->rows - row, kernel->block_rows);
        block.columns = RN_MIN(kernel->columns - column, kernel->block_columns);
        block.a = rn_cpu_element(
            input, kernel->depthwise ? column : group * (d->channels / d->groups), windows->size);
        block.c = rn_cpu_element(sums, line * d->out_channels + channel, windows->size);
        block.row_offsets = windows->tap_offsets + row;
        find_dy(call, &box, channel, i > first && row > 0, &block);
        if (kernel->depthwise)
            kernel->microkernels->multiply_depthwise(&block);
        else
            kernel->microkernels->multiply(&block);
    }
}

/* An item is one part, by one block of the filter. */
static rn_fault sum_parts(const rn_cpu_call *call, int64_t first, int64_t end) {
    const filter_kernel *kernel = call->kernel;
    int64_t blocks = kernel->groups * kernel->column_blocks * kernel->row_blocks;
    rn_cpu_staging staging = {0};
    for (int64_t part = first / blocks; part * blocks < end; part++) {
        int64_t stop = RN_MIN((part + 1) * kernel->part_boxes, kernel->windows.boxes);
        for (int64_t box = part * kernel->part_boxes; box < stop; box++)
            add_box(call, box, RN_MAX(first - part * blocks, 0),
                    RN_MIN(end - part * blocks, blocks), &staging);
    }
    return RN_NO_FAULT;
}

static rn_status launch_parts(const rn_kernel *base, rn_stream *stream, void *const *operands,
                              void *scratch) {
    const filter_kernel *kernel = (const filter_kernel *)base;
    const rn_kernel *total = kernel->base.inner;
    RN_TRY(rn_cpu_launch(base, stream, operands, scratch));
    return total->launch(total, stream, (void *[]){scratch, operands[2]},
                         (char *)scratch + kernel->total_scratch);
}

static rn_status prepare_total(filter_kernel *kernel, int64_t parts) {
    rn_cpu_kernel *base = &kernel->base;
    rn_operand filter = base->desc->operands[2];
    kernel->total_operands[0] = (rn_operand){filter.dtype, parts * filter.count};
    kernel->total_operands[1] = filter;
    kernel->total = (rn_kernel_desc){
        .family = RN_REDUCE,
        .input_count = 1,
        .output_count = 1,
        .operands = kernel->total_operands,
        .axis = {.outer = 1, .length = parts, .inner = filter.count, .combine = RN_EW_ADD}};
    RN_TRY(rn_cpu_prepare_inner(base, &kernel->total));
    rn_cpu_reserve_shared(base, (size_t)(parts * filter.count) * kernel->windows.size);
    kernel->total_scratch = rn_cpu_reserve_shared(base, base->inner->scratch_bytes);
    base->base.launch = launch_parts;
    return RN_OK;
}

static void choose_blocks(filter_kernel *kernel, size_t size) {
    const rn_image_desc *d = &kernel->base.desc->image;
    int64_t lanes = kernel->microkernels->lanes, panel = kernel->microkernels->tile_columns;
    kernel->groups = kernel->depthwise ? 1 : d->groups;
    kernel->rows = d->rows.size * d->columns.size * (d->channels / d->groups);
    kernel->columns = d->out_channels / kernel->groups;
    kernel->block_rows = rn_cpu_balanced_size(
        kernel->rows, BLOCK_ROWS, rn_cpu_tile_rows(kernel->microkernels, kernel->columns));
    kernel->block_columns = BLOCK_COLUMN_BYTES / (int64_t)size;
    kernel->row_blocks = rn_cpu_divide_up(kernel->rows, kernel->block_rows);
    kernel->column_blocks = rn_cpu_divide_up(kernel->columns, kernel->block_columns);
    if (kernel->columns % lanes == 0 && d->out_channels <= kernel->block_columns)
        return;
    kernel->panel_width = RN_MIN(rn_cpu_round_up(kernel->columns, lanes), panel);
    kernel->pack_buffer = rn_cpu_reserve_workspace(&kernel->base, (size_t)RN_CPU_MAX_BLOCK_DEPTH *
                                                                      BLOCK_COLUMN_BYTES);
}

static rn_status prepare_filter_grad(rn_cpu_kernel *base, rn_constant *const *constants) {
    (void)constants;
    filter_kernel *kernel = (filter_kernel *)base;
    const rn_operand *operands = base->desc->operands;
    size_t size = rn_dtype_size(operands[0].dtype);
    kernel->microkernels = rn_cpu_microkernels_for(base->isa, size);
    kernel->depthwise = rn_cpu_is_depthwise(base->desc);
    choose_blocks(kernel, size);
    RN_TRY(rn_cpu_windows_prepare(base, RN_CPU_MAX_BLOCK_DEPTH, &kernel->windows));

    int64_t blocks = kernel->groups * kernel->column_blocks * kernel->row_blocks;
    int64_t room = MAX_PARTIAL_BYTES / (operands[2].count * (int64_t)size);
    int64_t most_parts = RN_MAX(RN_MIN(rn_cpu_divide_up(ENOUGH_ITEMS, blocks), room), 1);
    kernel->part_boxes =
        RN_MAX(rn_cpu_divide_up(kernel->windows.boxes, most_parts), MIN_PART_BOXES);
    int64_t parts = rn_cpu_divide_up(kernel->windows.boxes, kernel->part_boxes);
    double vectors = (double)operands[1].count / (double)kernel->microkernels->lanes;
    rn_cpu_set_task(base, sum_parts, parts * blocks,
                    RN_CPU_NANOSECONDS_PER_CYCLE * vectors * (double)kernel->rows);
    return parts > 1 ? prepare_total(kernel, parts) : RN_OK;
}

const rn_cpu_method rn_cpu_conv_filter_grad_method = {"convolution filter gradient",
                                                      sizeof(filter_kernel), rn_cpu_windows_accept,
                                                      prepare_filter_grad};
