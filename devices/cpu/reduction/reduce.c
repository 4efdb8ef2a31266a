/* Reductions. A long axis is cut into parts, whose results a further pass reduces in turn. The cuts
 * depend on the shape alone, and keep sums accurate as well as letting threads share them. */
#include "devices/cpu/elementwise/loops.h"
#include "devices/cpu/movement/copy.h"

enum {
    PART_ELEMENTS = 32768,
    LEAST_PART = 256, /* so that MOST_PASSES is enough for any length */
    MOST_PASSES = 8,
    SHORT_ROW = 12,
    LINES_AT_ONCE = 8
};

/* [outer, length, inner] to [outer, parts, inner] */
typedef struct pass {
    const rn_cpu_isa *isa;
    rn_opcode opcode;
    int64_t outer, length, inner, part, parts;
    rn_dtype from, running, to;
    size_t from_size, running_size, to_size;
    rn_cpu_cast enter, leave; /* to and from the dtype of the running results */
    rn_cpu_loop *combine;
    rn_cpu_range_task *task;
    rn_cpu_split split;
    size_t buffer; /* in the scratch, for its results unless it is the last */
} pass;

typedef struct pass_call {
    const pass *pass;
    void *to;
    const void *from;
} pass_call;

static void combine(const pass *p, void *running, const void *more, int64_t count) {
    (void)p->combine(running, running, more, NULL, count);
}

/* Combines some lines of at most a tile with the running results, or starts those afresh. */
static void take_lines(const pass *p, rn_cpu_chunk *running, bool afresh, rn_cpu_strided_2d x,
                       int64_t lines, int64_t width) {
    bool sums_f32 = p->from == RN_F32 && p->opcode == RN_EW_ADD && x.column == 1;
    rn_cpu_chunk gathered, entered;
    for (int64_t i = 0, taken = 1; i < lines; i += taken) {
        void *line = rn_cpu_element(x.data, i * x.row, p->from_size);
        if (x.column != 1) {
            rn_cpu_copy_2d(p->isa, p->from_size, (rn_cpu_strided_2d){&gathered, 0, 1},
                           (rn_cpu_strided_2d){line, 0, x.column}, 1, width);
            line = &gathered;
        }
        if (i == 0 && afresh) {
            rn_cpu_cast_run(&p->enter, running, line, width);
        } else if (sums_f32) {
            taken = RN_MIN(lines - i, LINES_AT_ONCE);
            p->isa->add_rows((double *)running, line, x.row, taken, width);
        } else {
            if (p->from != p->running)
                rn_cpu_cast_run(&p->enter, &entered, line, width);
            combine(p, running, p->from != p->running ? &entered : line, width);
        }
    }
}

/* Takes several narrow lines as one wide one, and then folds that in half until one is left. */
static void take_narrow_lines(const pass *p, rn_cpu_chunk *running, void *x, int64_t lines) {
    int64_t group = 1;
    while (2 * group * p->inner <= RN_CPU_CHUNK && 8 * group <= lines)
        group *= 2;
    int64_t width = group * p->inner, whole = lines / group, left = lines % group * p->inner;
    take_lines(p, running, true, (rn_cpu_strided_2d){x, width, 1}, whole, width);
    rn_cpu_strided_2d rest = {rn_cpu_element(x, whole * width, p->from_size), 0, 1};
    if (left)
        take_lines(p, running, false, rest, 1, left);
    for (width /= 2; group > 1; group /= 2, width /= 2)
        combine(p, running, rn_cpu_element(running, width, p->running_size), width);
}

/* Where part `index` of all starts, and in *out_lines its length. */
static int64_t find_part(const pass *p, int64_t index, int64_t *out_lines) {
    int64_t outer = p->parts == 1 ? index : index / p->parts;
    int64_t line = (index - outer * p->parts) * p->part;
    *out_lines = RN_MIN(p->length - line, p->part);
    return (outer * p->length + line) * p->inner;
}

/* An item is a tile of a part's columns. */
static void reduce_columns(void *context, int64_t first, int64_t end, int worker) {
    (void)worker;
    const pass_call *call = context;
    const pass *p = call->pass;
    int64_t tiles = rn_cpu_divide_up(p->inner, RN_CPU_CHUNK), lines;
    rn_cpu_chunk running;
    for (int64_t i = first; i < end; i++) {
        int64_t column = i % tiles * RN_CPU_CHUNK, width = RN_MIN(p->inner - column, RN_CPU_CHUNK);
        void *x =
            rn_cpu_element(call->from, find_part(p, i / tiles, &lines) + column, p->from_size);
        if (tiles == 1)
            take_narrow_lines(p, &running, x, lines);
        else
            take_lines(p, &running, true, (rn_cpu_strided_2d){x, p->inner, 1}, lines, width);
        void *out = rn_cpu_element(call->to, i / tiles * p->inner + column, p->to_size);
        rn_cpu_cast_run(&p->leave, out, &running, width);
    }
}

/* An item is a row, and a tile of rows is reduced side by side. */
static void reduce_short_rows(void *context, int64_t first, int64_t end, int worker) {
    (void)worker;
    const pass_call *call = context;
    const pass *p = call->pass;
    rn_cpu_chunk running;
    for (int64_t i = first; i < end; i += RN_CPU_CHUNK) {
        int64_t rows = RN_MIN(end - i, RN_CPU_CHUNK);
        rn_cpu_strided_2d x = {rn_cpu_element(call->from, i * p->length, p->from_size), 1,
                               p->length};
        take_lines(p, &running, true, x, p->length, rows);
        rn_cpu_cast_run(&p->leave, rn_cpu_element(call->to, i, p->to_size), &running, rows);
    }
}

/* An item is a part of a row. */
static void reduce_f32_rows(void *context, int64_t first, int64_t end, int worker) {
    (void)worker;
    const pass_call *call = context;
    const pass *p = call->pass;
    for (int64_t i = first, count; i < end; i++) {
        const float *x = (const float *)call->from + find_part(p, i, &count);
        double result = p->isa->reduce_row(p->opcode, x, count);
        if (p->to == RN_F64)
            ((double *)call->to)[i] = result;
        else
            ((float *)call->to)[i] = (float)result;
    }
}

typedef struct reduce_kernel {
    rn_cpu_kernel base;
    int pass_count;
    pass *passes[MOST_PASSES];
} reduce_kernel;

static rn_status launch_reduce(const rn_kernel *base, rn_stream *stream, void *const *operands,
                               void *scratch) {
    (void)stream;
    const reduce_kernel *kernel = (const reduce_kernel *)base;
    pass_call call = {.to = operands[0]};
    for (int i = 0; i < kernel->pass_count; i++) {
        const pass *p = kernel->passes[i];
        call = (pass_call){p, p->parts == 1 ? operands[1] : (char *)scratch + p->buffer, call.to};
        rn_cpu_parallel_for(kernel->base.cpu->threads, &p->split, p->task, &call);
    }
    return RN_OK;
}

static rn_dtype running_dtype(rn_dtype dtype, rn_opcode opcode) {
    if (rn_dtype_in(dtype, RN_FLOATS) && (opcode == RN_EW_ADD || opcode == RN_EW_MUL))
        return RN_F64;
    return rn_dtype_in(dtype, RN_HALVES) ? RN_F32 : dtype;
}

static void plan_pass(rn_cpu_kernel *kernel, rn_dtype from, int64_t length, pass *p) {
    const rn_axis_desc *axis = &kernel->desc->axis;
    rn_dtype result = kernel->desc->operands[1].dtype;
    *p = (pass){.isa = kernel->isa,
                .opcode = axis->combine,
                .outer = axis->outer,
                .length = length,
                .inner = axis->inner,
                .from = from};
    p->part = RN_MAX(PART_ELEMENTS / p->inner, LEAST_PART);
    p->parts = rn_cpu_divide_up(length, p->part);
    p->running = running_dtype(result, p->opcode);
    p->to = p->parts == 1 ? result : p->running;
    p->from_size = rn_dtype_size(from);
    p->running_size = rn_dtype_size(p->running);
    p->to_size = rn_dtype_size(p->to);
    p->enter = rn_cpu_cast_find(p->isa, from, p->running);
    p->leave = rn_cpu_cast_find(p->isa, p->running, p->to);
    p->combine = rn_cpu_loop_find(p->isa, p->opcode, p->running);
    bool f32_rows = from == RN_F32 && result == RN_F32 && p->opcode != RN_EW_MUL;
    p->task = reduce_columns;
    if (p->inner == 1 && length < (f32_rows ? SHORT_ROW : 4 * SHORT_ROW))
        p->task = reduce_short_rows;
    else if (p->inner == 1 && f32_rows)
        p->task = reduce_f32_rows;
    int64_t parts = p->outer * p->parts;
    p->split =
        rn_cpu_split_work(kernel->cpu->threads, parts * rn_cpu_divide_up(p->inner, RN_CPU_CHUNK),
                          0.15 * (double)(p->outer * length * p->inner));
    if (p->parts > 1)
        p->buffer = rn_cpu_reserve_shared(kernel, (size_t)(parts * p->inner) * p->to_size);
}

static rn_status prepare_reduce(rn_cpu_kernel *base, rn_constant *const *constants) {
    (void)constants;
    reduce_kernel *kernel = (reduce_kernel *)base;
    base->base.launch = launch_reduce;
    rn_dtype from = base->desc->operands[0].dtype;
    int64_t length = base->desc->axis.length;
    do {
        pass *p = kernel->passes[kernel->pass_count++] = RN_NEW(&base->arena, pass, 1);
        if (!p)
            return RN_OUT_OF_MEMORY;
        plan_pass(base, from, length, p);
        from = p->to;
        length = p->parts;
    } while (length > 1);
    return RN_OK;
}

const rn_cpu_method rn_cpu_reduce_method = {"reduce", sizeof(reduce_kernel), NULL, prepare_reduce};
