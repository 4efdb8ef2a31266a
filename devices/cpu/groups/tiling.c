/* Depth-first tiling: finding the chains of kernels that are worth running one tile at a time.
 *
 * Run kernel by kernel, a large batch goes out to memory and back between every two of them. Tiled,
 * each thread takes a few images through the whole chain, what passes between the kernels stays in
 * its L2 cache, and no thread waits for another:
 *
 *     kernel by kernel:  conv(0..255)  pool(0..255)  conv(0..255)
 *     thread 0, tiled:   conv(0..3)  pool(0..3)  conv(0..3)  conv(4..7)  pool(4..7)  ... */
#include "devices/cpu/groups/groups.h"
#include "ops/view.h"

enum {
    MIN_PASSED_BYTES = 512 << 10, /* less stays in the cache anyway */
    /* A tile and the weights, all of which every tile reads, share an L2 cache of 512 KiB or more.
     */
    TILE_BYTES = 320 << 10,
    WEIGHT_BYTES = 256 << 10,
    TILES_PER_WORKER = 4, /* so that work stealing can even out the threads */
    REGISTER_ROWS = 24,   /* a multiple of the rows of every GEMM microkernel */
    MAX_INPUTS = 32,      /* the bits of rn_kernel.absorbed_inputs */
    NO_INPUT = -1
};

/* The outermost size of a kernel whose parts along it are independent, or NULL. */
static int64_t *extent_of(rn_kernel_desc *desc) {
    switch (desc->family) {
    case RN_MAP:
        return &desc->map.dims[0];
    case RN_REDUCE:
    case RN_ARG_REDUCE:
    case RN_SCAN:
    case RN_NORMALIZE:
        return &desc->axis.outer;
    case RN_MATMUL:
        return desc->matmul.batch.rank ? &desc->matmul.batch.dims[0] : &desc->matmul.m;
    case RN_CONV:
    case RN_POOL:
        return &desc->image.batch;
    default:
        return NULL;
    }
}

static int64_t extent(const rn_kernel_desc *desc) {
    return *extent_of((rn_kernel_desc *)desc);
}

/* What the first part along the extent reads of an operand, and how far on the next part's is. */
typedef struct footprint {
    int64_t last, stride;
} footprint;

static footprint footprint_of_view(const rn_view *view, const rn_shape *shape) {
    footprint r = {view->offset, shape->rank ? view->strides[0] : 0};
    for (int axis = 1; axis < shape->rank; axis++)
        r.last += (shape->dims[axis] - 1) * RN_MAX(view->strides[axis], 0);
    return r;
}

static footprint footprint_of_factor(const rn_matmul_desc *p, bool is_left) {
    const rn_matrix *matrix = is_left ? &p->a : &p->b;
    int64_t row = matrix->transposed ? 1 : matrix->leading;
    int64_t column = matrix->transposed ? matrix->leading : 1;
    footprint r = footprint_of_view(&matrix->batches, &p->batch);
    r.last += ((is_left ? p->k : p->n) - 1) * column;
    if (is_left && !p->batch.rank)
        r.stride = row;
    else
        r.last += ((is_left ? p->m : p->k) - 1) * row;
    return r;
}

static footprint footprint_of(const rn_kernel_desc *desc, int operand) {
    int64_t parts = extent(desc), count = desc->operands[operand].count;
    footprint dense = {count / parts - 1, count / parts};
    if (operand == desc->input_count)
        return dense;
    if (desc->family == RN_MAP)
        return footprint_of_view(&desc->views[operand], &desc->map);
    if (operand >= 2) { /* of an epilogue */
        const rn_view *view = &desc->views[operand];
        rn_shape rows = rn_product_rows(desc);
        int64_t each = rows.dims[0] / parts;
        return footprint_of_view(
            &(rn_view){view->offset, {each * view->strides[0], view->strides[0], view->strides[1]}},
            &(rn_shape){3, {parts, each, rows.dims[1]}});
    }
    if (desc->family == RN_MATMUL)
        return footprint_of_factor(&desc->matmul, operand == 0);
    return operand ? (footprint){count - 1, 0} : dense;
}

int64_t rn_cpu_unit_stride(const rn_kernel_desc *desc, int operand, int64_t units) {
    return extent(desc) / units * footprint_of(desc, operand).stride;
}

rn_kernel_desc *rn_cpu_kernel_part(const rn_kernel_desc *whole, int64_t units, int64_t count,
                                   rn_arena *arena) {
    rn_kernel_desc *part = rn_arena_copy(arena, whole, 1, sizeof *part);
    if (!part || rn_kernel_keep(part, arena))
        return NULL;
    for (int i = 0; i <= whole->input_count; i++)
        ((rn_operand *)part->operands)[i].count -=
            (units - count) * rn_cpu_unit_stride(whole, i, units);
    *extent_of(part) = extent(whole) / units * count;
    rn_kernel_simplify(part);
    if (part->family == RN_MATMUL && part->matmul.batch.rank) {
        rn_view batches[] = {part->matmul.a.batches, part->matmul.b.batches};
        rn_views_simplify(&part->matmul.batch, batches, 2);
        part->matmul.a.batches = batches[0];
        part->matmul.b.batches = batches[1];
    }
    return part;
}

/* Kernels for f16 and bf16 widen whole operands first, and a fault must name its own op. */
static bool can_be_tiled(const rn_kernel_desc *desc) {
    if (desc->output_count > 1 || !extent_of((rn_kernel_desc *)desc) || rn_kernel_can_fault(desc))
        return false;
    for (int i = 0; i <= desc->input_count; i++)
        if (rn_dtype_in(desc->operands[i].dtype, RN_HALVES) || footprint_of(desc, i).stride < 0)
            return false;
    return true;
}

static int64_t operand_bytes(const rn_kernel_desc *desc, int operand) {
    return desc->operands[operand].count * (int64_t)rn_dtype_size(desc->operands[operand].dtype);
}

/* Whether each part of the kernel reads its own part of that input, and no other. */
static bool reads_in_parts(const rn_kernel_desc *desc, int input) {
    footprint part = footprint_of(desc, input);
    return part.last < part.stride && part.stride * extent(desc) == desc->operands[input].count;
}

/* The large input that another stage could pass to this one, tile by tile; or NO_INPUT. */
static int find_passed_input(const rn_group *group, const rn_cpu_stage *stages,
                             const rn_cpu_stage *stage) {
    for (int i = 0; i < stage->first->input_count; i++) {
        int producer = stage->first->producers[i];
        if (producer != RN_NO_MEMBER && group->members[producer].readers == 1 &&
            operand_bytes(stage->desc, i) >= MIN_PASSED_BYTES &&
            can_be_tiled(stages[producer].desc) && can_be_tiled(stage->desc) &&
            reads_in_parts(stage->desc, i))
            return i;
    }
    return NO_INPUT;
}

/* A round for each sequence, if one is too much for a tile. */
static int64_t rounds_wanted(const rn_kernel_desc *desc) {
    if (desc->family != RN_MATMUL || desc->matmul.batch.rank < 2)
        return 1;
    int64_t bytes = RN_MAX(operand_bytes(desc, 0), operand_bytes(desc, desc->input_count));
    return bytes / extent(desc) > TILE_BYTES ? extent(desc) : 1;
}

static int64_t greatest_common_divisor(int64_t a, int64_t b) {
    while (b) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* A chain as it grows from its last stage towards its first. The bytes are those of one round. */
typedef struct candidate {
    rn_cpu_chain chain;
    int workers, input_count;
    int64_t weight_bytes; /* of all the stages */
    int64_t passed_bytes; /* the most that any one stage reads and writes */
} candidate;

/* Puts a stage at the front, if the chain is then still worth tiling. */
static bool prepend(candidate *c, const rn_cpu_stage *stage, const rn_kernel_desc *of_round,
                    int passed) {
    candidate longer = *c;
    rn_cpu_chain *chain = &longer.chain;
    for (int i = chain->length++; i; i--) {
        chain->stages[i] = chain->stages[i - 1];
        chain->passed[i] = chain->passed[i - 1];
        chain->of_round[i] = chain->of_round[i - 1];
    }
    chain->stages[0] = stage;
    chain->passed[0] = passed;
    chain->of_round[0] = of_round;
    chain->units = greatest_common_divisor(extent(of_round), chain->units);
    longer.input_count += of_round->input_count;
    int64_t moved_bytes = 0;
    for (int i = 0; i <= of_round->input_count; i++) {
        int64_t stride = footprint_of(of_round, i).stride;
        int64_t size = (int64_t)rn_dtype_size(of_round->operands[i].dtype);
        if (stride < 0)
            return false;
        if (stride)
            moved_bytes += RN_MIN(stride * extent(of_round), of_round->operands[i].count) * size;
        else
            longer.weight_bytes += operand_bytes(of_round, i);
    }
    longer.passed_bytes = RN_MAX(longer.passed_bytes, moved_bytes);
    if (chain->rounds * chain->units < 2 * c->workers || longer.input_count > MAX_INPUTS ||
        longer.weight_bytes > RN_MAX(WEIGHT_BYTES, longer.passed_bytes / chain->units))
        return false;
    *c = longer;
    return true;
}

static rn_status grow_chain(const rn_group *group, const rn_cpu_stage *stages,
                            const rn_cpu_stage *stage, rn_arena *arena, candidate *c) {
    int64_t rounds = c->chain.rounds = rounds_wanted(stage->desc);
    while (c->chain.length < RN_CPU_MAX_CHAIN && extent(stage->desc) % rounds == 0 &&
           rounds % rounds_wanted(stage->desc) == 0) {
        const rn_kernel_desc *of_round = rn_cpu_kernel_part(stage->desc, rounds, 1, arena);
        if (!of_round)
            return RN_OUT_OF_MEMORY;
        int input = find_passed_input(group, stages, stage);
        if (!prepend(c, stage, of_round, input) || input == NO_INPUT ||
            !reads_in_parts(of_round, input))
            break;
        stage = &stages[stage->first->producers[input]];
    }
    return RN_OK;
}

/* Whether the threads would be busy for at least seven eighths of the time. */
static bool keeps_workers_busy(const candidate *c) {
    const rn_cpu_chain *chain = &c->chain;
    int64_t tiles = chain->rounds * rn_cpu_divide_up(chain->units, chain->tile);
    return rn_cpu_round_up(tiles, c->workers) * chain->tile * 7 <= chain->rounds * chain->units * 8;
}

static bool choose_tile(candidate *c) {
    rn_cpu_chain *chain = &c->chain;
    int64_t fitting = TILE_BYTES / RN_MAX(c->passed_bytes / chain->units, 1);
    int64_t balanced = chain->rounds * chain->units / c->workers / TILES_PER_WORKER;
    chain->tile = RN_MAX(RN_MIN(RN_MIN(fitting, balanced), chain->units), 1);
    if (chain->tile > REGISTER_ROWS)
        chain->tile -= chain->tile % REGISTER_ROWS;
    while (chain->tile > 1 && !keeps_workers_busy(c))
        chain->tile -= chain->tile > REGISTER_ROWS ? REGISTER_ROWS : 1;
    return keeps_workers_busy(c);
}

rn_status rn_cpu_find_chain(const rn_cpu *cpu, const rn_group *group, const rn_cpu_stage *stages,
                            int last, rn_arena *arena, rn_cpu_chain *out) {
    out->length = 0;
    int workers = cpu->base.info.processors;
    /* A tile uses OpenBLAS only where that is insisted on, and every thread then calls it at once.
     */
    if ((cpu->config->blas == RN_BLAS_OPENBLAS && workers > RN_CPU_OPENBLAS_MAX_CALLERS) ||
        find_passed_input(group, stages, &stages[last]) == NO_INPUT)
        return RN_OK;
    candidate c = {.workers = workers};
    RN_TRY(grow_chain(group, stages, &stages[last], arena, &c));
    if (c.chain.length < 2 || !choose_tile(&c))
        return RN_OK;
    *out = c.chain;
    for (int i = 0; i < out->length; i++)
        out->last_members[i] = (int)(out->stages[i] - stages);
    return RN_OK;
}
