/* The method for maps that quantise, dequantise or add bytes. Their points are cut into rows, and
 * requantised as a matrix. A source that is not dense, such as an image whose channels come first,
 * is gathered a block at a time. */
#include "devices/cpu/integer/requantize.h"
#include "devices/cpu/movement/copy.h"

enum {
    ROW_POINTS = 128,
    BLOCK_POINTS = 2048, /* which as floats stay in the L1 cache */
    /* Gathering from more places at once than this needs the blocked transpose of the general map.
     */
    MAX_GATHERED_PLANES = 8
};

static const double nanoseconds_per_point = 0.15, gathering_nanoseconds = 0.3;

typedef struct map_kernel {
    rn_cpu_kernel base;
    rn_cpu_requantizer requantizer;
    /* A block to gather is some rows of one matrix, which is the map's last two axes. */
    int64_t block_rows, blocks_down;
} map_kernel;

/* Requantises `count` points from job.from, into the output from point `first` on. */
static void requantize_points(const rn_cpu_call *call, rn_cpu_requantization job, int64_t first,
                              int64_t count) {
    const map_kernel *kernel = call->kernel;
    rn_cpu_rows output = {.data = call->operands[kernel->base.desc->input_count],
                          .dtype = kernel->requantizer.dtype};
    job.to = rn_cpu_rows_from(output, first);
    job.residual = rn_cpu_rows_from(job.residual, first);
    job.from.stride = job.residual.stride = job.to.stride = ROW_POINTS;
    int64_t rows = count / ROW_POINTS, done = rows * ROW_POINTS;
    rn_cpu_requantize(kernel->base.isa, &job, rows, ROW_POINTS);
    job.from = rn_cpu_rows_from(job.from, done);
    job.residual = rn_cpu_rows_from(job.residual, done);
    job.to = rn_cpu_rows_from(job.to, done);
    rn_cpu_requantize(kernel->base.isa, &job, 1, count - done);
}

/* An item is a row, of which the last may be short. */
static rn_fault requantize_dense(const rn_cpu_call *call, int64_t first, int64_t end) {
    const map_kernel *kernel = call->kernel;
    rn_cpu_column_parameters parameters;
    rn_cpu_requantization job =
        rn_cpu_requantizer_bind(&kernel->requantizer, call->operands, 0, ROW_POINTS, &parameters);
    int64_t point = first * ROW_POINTS;
    job.from = rn_cpu_rows_from(job.from, point);
    requantize_points(call, job, point,
                      RN_MIN(end * ROW_POINTS, kernel->base.desc->map.dims[0]) - point);
    return RN_NO_FAULT;
}

/* An item is a block. */
static rn_fault requantize_gathered(const rn_cpu_call *call, int64_t first, int64_t end) {
    const map_kernel *kernel = call->kernel;
    const rn_shape *shape = &kernel->base.desc->map;
    int source = kernel->requantizer.source, last = shape->rank - 1;
    const rn_view *view = &kernel->base.desc->views[source];
    int64_t height = shape->dims[last - 1], width = shape->dims[last];
    rn_cpu_column_parameters parameters;
    rn_cpu_requantization job =
        rn_cpu_requantizer_bind(&kernel->requantizer, call->operands, 0, ROW_POINTS, &parameters);
    size_t size = rn_dtype_size(job.from.dtype);
    job.from.data = call->workspace;
    for (int64_t i = first; i < end; i++) {
        int64_t row = i % kernel->blocks_down * kernel->block_rows;
        int64_t rows = RN_MIN(height - row, kernel->block_rows);
        int64_t point = (i / kernel->blocks_down * height + row) * width;
        rn_cpu_strided_2d from = {
            rn_cpu_element(call->operands[source], rn_view_position(view, shape, point), size),
            view->strides[last - 1], view->strides[last]};
        rn_cpu_copy_2d(kernel->base.isa, size, (rn_cpu_strided_2d){call->workspace, width, 1}, from,
                       rows, width);
        requantize_points(call, job, point, rows * width);
    }
    return RN_NO_FAULT;
}

static bool can_read(const rn_shape *shape, const rn_view *view) {
    int last = shape->rank - 1;
    int64_t width = shape->dims[last];
    if (!last)
        return view->strides[0] == 1 || width == 1;
    return width <= (view->strides[last] == 1 ? BLOCK_POINTS : MAX_GATHERED_PLANES) &&
           shape->dims[last - 1] * width >= ROW_POINTS;
}

/* A map is taken if it is matched whole, and bytes go in or come out. */
static bool match_map(const rn_kernel_desc *desc, rn_cpu_requantizer *out) {
    const unsigned bytes = RN_ONLY(RN_U8) | RN_ONLY(RN_I8);
    if (desc->output_count != 1)
        return false;
    bool gives_bytes = rn_dtype_in(desc->operands[desc->input_count].dtype, bytes);
    for (int i = 0; i < desc->input_count; i++) {
        if (!(gives_bytes || rn_dtype_in(desc->operands[i].dtype, bytes)) ||
            !can_read(&desc->map, &desc->views[i]))
            continue;
        *out = rn_cpu_requantizer_match(desc, i);
        if (out->is_whole && desc->code[out->value].opcode != RN_EW_LOAD)
            return !rn_kernel_can_fault(desc);
    }
    return false;
}

static bool takes_map(rn_cpu *cpu, const rn_kernel_desc *desc, rn_constant *const *constants) {
    (void)cpu;
    (void)constants;
    rn_cpu_requantizer unused;
    return match_map(desc, &unused);
}

static rn_status prepare_map(rn_cpu_kernel *base, rn_constant *const *constants) {
    (void)constants;
    map_kernel *kernel = (map_kernel *)base;
    const rn_shape *shape = &base->desc->map;
    int64_t points = rn_shape_count(shape);
    match_map(base->desc, &kernel->requantizer);
    if (shape->rank == 1) {
        rn_cpu_set_task(base, requantize_dense, rn_cpu_divide_up(points, ROW_POINTS),
                        nanoseconds_per_point * (double)points);
        return RN_OK;
    }
    int64_t height = shape->dims[shape->rank - 2], width = shape->dims[shape->rank - 1];
    kernel->block_rows = RN_MIN(BLOCK_POINTS / width, height);
    if (kernel->block_rows > ROW_POINTS) /* so that a block is whole rows of points */
        kernel->block_rows -= kernel->block_rows % ROW_POINTS;
    kernel->blocks_down = rn_cpu_divide_up(height, kernel->block_rows);
    base->workspace_bytes = (size_t)(kernel->block_rows * width) * sizeof(float);
    rn_cpu_set_task(base, requantize_gathered, points / (height * width) * kernel->blocks_down,
                    (nanoseconds_per_point + gathering_nanoseconds) * (double)points);
    return RN_OK;
}

const rn_cpu_method rn_cpu_requantize_method = {"requantisation", sizeof(map_kernel), takes_map,
                                                prepare_map};
