/* Separable resampling, one output row at a time. Each axis is a weighted sum of a few cells, by
 * tables. What passes from the first axis to the second is a few lines in the thread's workspace.
 */
#include "devices/cpu/movement/resample.h"

#include "devices/cpu/elementwise/loops.h"
#include "devices/cpu/movement/copy.h"

enum { ROWS, COLUMNS };
enum { SOURCES = 1, WEIGHTS = 3 }; /* the first of each two inputs */

static const double nanoseconds_per_tap = 0.25;

typedef struct resampling {
    const rn_cpu_call *call;
    const rn_resample_desc *d;
    size_t size;
    void (*blend)(void *out, const void *x, const rn_cpu_taps *taps);
    /* The input row that each line of the workspace holds, with its columns blended. */
    int64_t held[RN_CPU_MOST_TAPS];
} resampling;

/* The taps of some cells along an axis, from `first` on. */
static rn_cpu_taps taps_of(const resampling *r, int axis, int64_t first, int64_t cells) {
    const rn_resampled_axis *along = &r->d->axes[axis];
    int64_t width = r->d->inner * (axis == ROWS ? r->d->axes[COLUMNS].input : 1);
    return (rn_cpu_taps){
        .sources = (const int64_t *)r->call->operands[SOURCES + axis] + first,
        .weights = rn_cpu_element(r->call->operands[WEIGHTS + axis], first, r->size),
        .count = along->taps,
        .stride = along->output,
        .cells = cells,
        .step = width,
        .width = width,
    };
}

/* Where the columns shrink so much that most are unused, only the others are blended. */
static void blend_rows_first(const resampling *r, void *out, const void *image, int64_t row) {
    const rn_resampled_axis *columns = &r->d->axes[COLUMNS];
    rn_cpu_taps down = taps_of(r, ROWS, row, 1), across = taps_of(r, COLUMNS, 0, columns->output);
    int64_t used = columns->taps * columns->output, inner = r->d->inner;
    if (2 * used * (inner + RN_CPU_CACHE_LINE) < columns->input * inner) {
        down.width = inner;
        for (int64_t i = 0; i < used; i++)
            r->blend(rn_cpu_element(r->call->workspace, across.sources[i] * inner, r->size),
                     rn_cpu_element(image, across.sources[i] * inner, r->size), &down);
    } else {
        r->blend(r->call->workspace, image, &down);
    }
    r->blend(out, r->call->workspace, &across);
}

static int64_t find(const int64_t *list, int64_t count, int64_t wanted) {
    int64_t i = 0;
    while (i < count && list[i] != wanted)
        i++;
    return i;
}

/* Neighbouring output rows share input rows, so the workspace is a cache of them. */
static void blend_columns_first(resampling *r, void *out, int64_t first_row, int64_t row) {
    const rn_resampled_axis *columns = &r->d->axes[COLUMNS];
    rn_cpu_taps down = taps_of(r, ROWS, row, 1), across = taps_of(r, COLUMNS, 0, columns->output);
    int64_t wanted[RN_CPU_MOST_TAPS], lines[RN_CPU_MOST_TAPS],
        width = columns->output * r->d->inner;
    double weights[RN_CPU_MOST_TAPS];
    for (int64_t tap = 0; tap < down.count; tap++) {
        wanted[tap] = first_row + down.sources[tap * down.stride];
        rn_cpu_copy_element(rn_cpu_element(weights, tap, r->size),
                            rn_cpu_element(down.weights, tap * down.stride, r->size), r->size);
    }
    for (int64_t tap = 0; tap < down.count; tap++) {
        int64_t line = find(r->held, down.count, wanted[tap]);
        if (line == down.count) {
            for (line = 0; find(wanted, down.count, r->held[line]) < down.count;)
                line++;
            r->held[line] = wanted[tap];
            r->blend(rn_cpu_element(r->call->workspace, line * width, r->size),
                     rn_cpu_element(r->call->operands[0], wanted[tap] * down.step, r->size),
                     &across);
        }
        lines[tap] = line;
    }
    r->blend(out, r->call->workspace,
             &(rn_cpu_taps){lines, weights, down.count, 1, 1, width, width});
}

/* An item is a row of the output. */
static rn_fault resample_rows(const rn_cpu_call *call, int64_t first, int64_t end) {
    const rn_cpu_kernel *kernel = call->kernel;
    const rn_resample_desc *d = &kernel->desc->resample;
    const rn_resampled_axis *rows = &d->axes[ROWS], *columns = &d->axes[COLUMNS];
    const int64_t *sources = call->operands[SOURCES + ROWS];
    size_t size = rn_dtype_size(kernel->desc->operands[0].dtype), cell = (size_t)d->inner * size;
    size_t in_bytes = (size_t)columns->input * cell, out_bytes = (size_t)columns->output * cell;
    resampling r = {call, d, size, kernel->isa->portable->blend[size == sizeof(double)], {0}};
    memset(r.held, -1, sizeof r.held);
    for (int64_t i = first; i < end; i++) {
        int64_t row = i % rows->output, first_row = i / rows->output * rows->input;
        char *out = rn_cpu_element(call->operands[kernel->desc->input_count], i, out_bytes);
        const void *image = rn_cpu_element(call->operands[0], first_row, in_bytes);
        if (d->blends && d->first_axis == ROWS)
            blend_rows_first(&r, out, image, row);
        else if (d->blends)
            blend_columns_first(&r, out, first_row, row);
        else if (i > first && row > 0 && sources[row] == sources[row - 1])
            memcpy(out, out - out_bytes, out_bytes);
        else
            rn_cpu_copy_slices(out, rn_cpu_element(image, sources[row], in_bytes),
                               call->operands[SOURCES + COLUMNS], columns->output, cell);
    }
    return RN_NO_FAULT;
}

static bool takes_resample(rn_cpu *cpu, const rn_kernel_desc *desc, rn_constant *const *constants) {
    (void)cpu;
    (void)constants;
    return desc->resample.axes[ROWS].taps <= RN_CPU_MOST_TAPS;
}

static rn_status prepare_resample(rn_cpu_kernel *kernel, rn_constant *const *constants) {
    (void)constants;
    const rn_resample_desc *d = &kernel->desc->resample;
    const rn_resampled_axis *rows = &d->axes[ROWS], *columns = &d->axes[COLUMNS];
    int64_t held = d->first_axis == ROWS ? columns->input : rows->taps * columns->output;
    int64_t items = d->outer * rows->output;
    if (d->blends)
        kernel->workspace_bytes =
            (size_t)(held * d->inner) * rn_dtype_size(kernel->desc->operands[0].dtype);
    rn_cpu_set_task(kernel, resample_rows, items,
                    nanoseconds_per_tap * (double)(items * columns->output * (d->inner + 2)) *
                        (double)(rows->taps + columns->taps));
    return RN_OK;
}

const rn_cpu_method rn_cpu_resample_method = {"resample", sizeof(rn_cpu_kernel), takes_resample,
                                              prepare_resample};
