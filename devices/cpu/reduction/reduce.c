/* Reductions, as a tree of passes. A pass cuts a long axis into parts and reduces each one, and the
 * next pass reduces those partial results. The cuts depend only on the shape, so the threads cannot
 * change a result. They also keep long sums accurate.
 *
 * A line is the `inner` adjacent elements at one position along the axis. */
#include "devices/cpu/elementwise/loops.h"
#include "devices/cpu/movement/copy.h"

enum {
    PART_ELEMENTS = 32768,
    MIN_PART_LINES = 256, /* so that MAX_PASSES is enough for any length */
    MAX_PASSES = 8,
    /* Rows shorter than these are reduced side by side, each in one lane of a vector. */
    SHORT_ROW = 12, /* where there is a loop for a whole row */
    SHORT_GENERIC_ROW = 48,
    LINES_AT_ONCE = 8 /* that are added between a load and a store of the accumulators */
};

static const double nanoseconds_per_element = 0.15;

/* One pass, from [outer, length, inner] to [outer, parts, inner]. */
typedef struct pass {
    const rn_cpu_isa *isa;
    rn_opcode opcode;
    int64_t outer, length, inner, part_lines, parts;
    rn_dtype from, accumulator, to;
    size_t from_size, accumulator_size, to_size;
    rn_cpu_cast to_accumulator, from_accumulator;
    rn_cpu_loop *combine;
    rn_cpu_loop *integer_row; /* may be NULL */
    rn_cpu_cast to_f32, from_f64;
    rn_cpu_range_task *task;
    rn_cpu_split split;
    size_t buffer; /* in the scratch, for the results of any pass but the last */
} pass;

typedef struct pass_call {
    const pass *pass;
    void *to;
    const void *from;
} pass_call;

static void combine(const pass *p, void *accumulator, const void *more, int64_t count) {
    (void)p->combine(accumulator, accumulator, more, NULL, count);
}

/* Adds up to LINES_AT_ONCE lines of f32 or of halves. */
static void add_lines(const pass *p, rn_cpu_chunk *accumulator, rn_cpu_strided_2d x, int64_t lines,
                      int64_t width) {
    float widened[LINES_AT_ONCE][RN_CPU_CHUNK];
    if (p->from != RN_F32) {
        for (int64_t i = 0; i < lines; i++)
            rn_cpu_cast_run(&p->to_f32, widened[i], rn_cpu_element(x.data, i * x.row, p->from_size),
                            width);
        x = (rn_cpu_strided_2d){widened, RN_CPU_CHUNK, 1};
    }
    p->isa->add_rows((double *)accumulator, x.data, x.row, lines, width);
}

/* Combines lines of at most a chunk each into the accumulators. If `initializes` is set, the first
 * line replaces what they hold. */
static void accumulate_lines(const pass *p, rn_cpu_chunk *accumulator, bool initializes,
                             rn_cpu_strided_2d x, int64_t lines, int64_t width) {
    bool sums_wider = p->from != p->accumulator && p->opcode == RN_EW_ADD;
    rn_cpu_chunk gathered, converted;
    for (int64_t i = 0, taken = 1; i < lines; i += taken) {
        void *line = rn_cpu_element(x.data, i * x.row, p->from_size);
        if (x.column != 1) {
            rn_cpu_copy_2d(p->isa, p->from_size, (rn_cpu_strided_2d){&gathered, 0, 1},
                           (rn_cpu_strided_2d){line, 0, x.column}, 1, width);
            line = &gathered;
        }
        if (i == 0 && initializes) {
            rn_cpu_cast_run(&p->to_accumulator, accumulator, line, width);
        } else if (sums_wider) {
            taken = x.column == 1 ? RN_MIN(lines - i, LINES_AT_ONCE) : 1;
            add_lines(p, accumulator, (rn_cpu_strided_2d){line, x.row, 1}, taken, width);
        } else {
            if (p->from != p->accumulator)
                rn_cpu_cast_run(&p->to_accumulator, &converted, line, width);
            combine(p, accumulator, p->from != p->accumulator ? &converted : line, width);
        }
    }
}

/* Narrow lines would make short loops. So this accumulates a group of them as one wide line, and
 * then folds that in half until one line is left. */
static void accumulate_narrow_lines(const pass *p, rn_cpu_chunk *accumulator, void *x,
                                    int64_t lines) {
    int64_t group = 1;
    while (2 * group * p->inner <= RN_CPU_CHUNK && 8 * group <= lines)
        group *= 2;
    int64_t width = group * p->inner, whole = lines / group, left = lines % group * p->inner;
    accumulate_lines(p, accumulator, true, (rn_cpu_strided_2d){x, width, 1}, whole, width);
    rn_cpu_strided_2d rest = {rn_cpu_element(x, whole * width, p->from_size), 0, 1};
    if (left)
        accumulate_lines(p, accumulator, false, rest, 1, left);
    for (width /= 2; group > 1; group /= 2, width /= 2)
        combine(p, accumulator, rn_cpu_element(accumulator, width, p->accumulator_size), width);
}

/* Returns where a part starts, counting the parts of every outer row, and sets its number
 * of lines. */
static int64_t find_part(const pass *p, int64_t index, int64_t *out_lines) {
    int64_t outer = p->parts == 1 ? index : index / p->parts;
    int64_t line = (index - outer * p->parts) * p->part_lines;
    *out_lines = RN_MIN(p->length - line, p->part_lines);
    return (outer * p->length + line) * p->inner;
}

/* An item is a chunk of one part's columns. */
static void reduce_columns(void *context, int64_t first, int64_t end, int worker) {
    (void)worker;
    const pass_call *call = context;
    const pass *p = call->pass;
    int64_t chunks = rn_cpu_divide_up(p->inner, RN_CPU_CHUNK), lines;
    rn_cpu_chunk accumulator;
    for (int64_t i = first; i < end; i++) {
        int64_t column = i % chunks * RN_CPU_CHUNK, width = RN_MIN(p->inner - column, RN_CPU_CHUNK);
        void *x =
            rn_cpu_element(call->from, find_part(p, i / chunks, &lines) + column, p->from_size);
        if (chunks == 1)
            accumulate_narrow_lines(p, &accumulator, x, lines);
        else
            accumulate_lines(p, &accumulator, true, (rn_cpu_strided_2d){x, p->inner, 1}, lines,
                             width);
        void *out = rn_cpu_element(call->to, i / chunks * p->inner + column, p->to_size);
        rn_cpu_cast_run(&p->from_accumulator, out, &accumulator, width);
    }
}

/* An item is a row. A chunk of rows is reduced side by side, with one accumulator for each. */
static void reduce_short_rows(void *context, int64_t first, int64_t end, int worker) {
    (void)worker;
    const pass_call *call = context;
    const pass *p = call->pass;
    rn_cpu_chunk accumulator;
    for (int64_t i = first; i < end; i += RN_CPU_CHUNK) {
        int64_t rows = RN_MIN(end - i, RN_CPU_CHUNK);
        rn_cpu_strided_2d x = {rn_cpu_element(call->from, i * p->length, p->from_size), 1,
                               p->length};
        accumulate_lines(p, &accumulator, true, x, p->length, rows);
        rn_cpu_cast_run(&p->from_accumulator, rn_cpu_element(call->to, i, p->to_size), &accumulator,
                        rows);
    }
}

static double reduce_float_row(const pass *p, const void *x, int64_t count) {
    enum { PIECE = 2048 }; /* halves that are widened at once, into the L1 cache */
    if (p->from_size >= sizeof(float))
        return p->isa->reduce_row[p->from == RN_F64](p->opcode, x, count);
    float widened[PIECE];
    double results[PART_ELEMENTS / PIECE];
    int64_t pieces = 0;
    for (int64_t i = 0; i < count; i += PIECE) {
        int64_t length = RN_MIN(count - i, PIECE);
        rn_cpu_cast_run(&p->to_f32, widened, (const uint16_t *)x + i, length);
        results[pieces++] = p->isa->reduce_row[false](p->opcode, widened, length);
    }
    return pieces == 1 ? results[0] : p->isa->reduce_row[true](p->opcode, results, pieces);
}

/* An item is a part of a row. */
static void reduce_rows(void *context, int64_t first, int64_t end, int worker) {
    (void)worker;
    const pass_call *call = context;
    const pass *p = call->pass;
    double results[RN_CPU_CHUNK];
    for (; first < end; first += RN_CPU_CHUNK) {
        int64_t rows = RN_MIN(end - first, RN_CPU_CHUNK), count;
        void *out = rn_cpu_element(call->to, first, p->to_size);
        for (int64_t i = 0; i < rows; i++) {
            const void *x =
                rn_cpu_element(call->from, find_part(p, first + i, &count), p->from_size);
            if (p->integer_row)
                (void)p->integer_row(rn_cpu_element(out, i, p->to_size), x, x, NULL, count);
            else
                results[i] = reduce_float_row(p, x, count);
        }
        if (!p->integer_row)
            rn_cpu_cast_run(&p->from_f64, out, results, rows);
    }
}

typedef struct reduce_kernel {
    rn_cpu_kernel base;
    int pass_count;
    pass *passes[MAX_PASSES];
} reduce_kernel;

static rn_status launch_reduce(const rn_kernel *base, rn_stream *stream, void *const *operands,
                               void *scratch) {
    (void)stream;
    const reduce_kernel *kernel = (const reduce_kernel *)base;
    pass_call call = {.to = operands[0]}; /* Each pass reads what the one before wrote. */
    for (int i = 0; i < kernel->pass_count; i++) {
        const pass *p = kernel->passes[i];
        void *to = p->parts == 1 ? operands[1] : (char *)scratch + p->buffer;
        call = (pass_call){.pass = p, .to = to, .from = call.to};
        rn_cpu_parallel_for(kernel->base.cpu->threads, &p->split, p->task, &call);
    }
    return RN_OK;
}

static rn_dtype accumulator_dtype(rn_dtype dtype, rn_opcode opcode) {
    if (rn_dtype_in(dtype, RN_FLOATS) && (opcode == RN_EW_ADD || opcode == RN_EW_MUL))
        return RN_F64;
    return rn_dtype_in(dtype, RN_HALVES) ? RN_F32 : dtype;
}

static rn_cpu_range_task *choose_task(pass *p) {
    static const uint8_t row_opcodes[RN_OPCODE_COUNT] = {
        [RN_EW_ADD] = RN_EW_ROW_SUM, [RN_EW_MAX] = RN_EW_ROW_MAX, [RN_EW_MIN] = RN_EW_ROW_MIN};
    if (p->inner > 1)
        return reduce_columns;
    p->integer_row = rn_cpu_loop_find(p->isa, row_opcodes[p->opcode], p->from);
    if (p->integer_row || rn_dtype_in(p->from, RN_FLOATS))
        return p->length < SHORT_ROW ? reduce_short_rows : reduce_rows;
    return p->length < SHORT_GENERIC_ROW ? reduce_short_rows : reduce_columns;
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
    p->part_lines = RN_MAX(PART_ELEMENTS / p->inner, MIN_PART_LINES);
    p->parts = rn_cpu_divide_up(length, p->part_lines);
    p->accumulator = accumulator_dtype(result, p->opcode);
    p->to = p->parts == 1 ? result : p->accumulator;
    p->from_size = rn_dtype_size(from);
    p->accumulator_size = rn_dtype_size(p->accumulator);
    p->to_size = rn_dtype_size(p->to);
    p->to_accumulator = rn_cpu_cast_find(p->isa, from, p->accumulator);
    p->from_accumulator = rn_cpu_cast_find(p->isa, p->accumulator, p->to);
    p->combine = rn_cpu_loop_find(p->isa, (int)p->opcode, p->accumulator);
    p->to_f32 = rn_cpu_cast_find(p->isa, from, RN_F32);
    p->from_f64 = rn_cpu_cast_find(p->isa, RN_F64, p->to);
    p->task = choose_task(p);
    int64_t parts = p->outer * p->parts;
    p->split = rn_cpu_split_work(kernel->threads, parts * rn_cpu_divide_up(p->inner, RN_CPU_CHUNK),
                                 nanoseconds_per_element * (double)(p->outer * length * p->inner));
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
