/* Finds the chains that are worth walking in slices. */
#include "runtime/compiler/passes/slices.h"

#include "ops/view.h"

enum {
    LEAST_PASSED_BYTES = 512 << 10, /* less stays in the cache anyway */
    /* These two share a second-level cache. Every slice reads all of the weights. */
    SLICE_BYTES = 320 << 10,
    WEIGHT_BYTES = 256 << 10,
    SLICES_PER_WORKER = 4,
    TILE_ROWS = 24,   /* a multiple of the products' register tiles */
    MOST_WORKERS = 32 /* that may call OpenBLAS at once */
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
typedef struct reach {
    int64_t last, stride;
} reach;

static reach reach_of_view(const rn_view *view, const rn_shape *shape) {
    reach r = {view->offset, shape->rank ? view->strides[0] : 0};
    for (int axis = 1; axis < shape->rank; axis++)
        r.last += (shape->dims[axis] - 1) * RN_MAX(view->strides[axis], 0);
    return r;
}

static reach reach_of_factor(const rn_matmul_desc *p, bool is_left) {
    const rn_matrix *matrix = is_left ? &p->a : &p->b;
    int64_t row = matrix->transposed ? 1 : matrix->leading;
    int64_t column = matrix->transposed ? matrix->leading : 1;
    reach r = reach_of_view(&matrix->batches, &p->batch);
    r.last += ((is_left ? p->k : p->n) - 1) * column;
    if (is_left && !p->batch.rank)
        r.stride = row;
    else
        r.last += ((is_left ? p->m : p->k) - 1) * row;
    return r;
}

static reach reach_of(const rn_kernel_desc *desc, int operand) {
    int64_t parts = extent(desc), count = desc->operands[operand].count;
    reach dense = {count / parts - 1, count / parts};
    if (operand == desc->input_count)
        return dense;
    if (desc->family == RN_MAP)
        return reach_of_view(&desc->views[operand], &desc->map);
    if (operand >= 2) { /* of an epilogue */
        const rn_view *view = &desc->views[operand];
        rn_shape rows = rn_product_rows(desc);
        int64_t each = rows.dims[0] / parts;
        return reach_of_view(
            &(rn_view){view->offset, {each * view->strides[0], view->strides[0], view->strides[1]}},
            &(rn_shape){3, {parts, each, rows.dims[1]}});
    }
    if (desc->family == RN_MATMUL)
        return reach_of_factor(&desc->matmul, operand == 0);
    return operand ? (reach){count - 1, 0} : dense;
}

int64_t rn_unit_stride(const rn_kernel_desc *desc, int operand, int64_t units) {
    return extent(desc) / units * reach_of(desc, operand).stride;
}

rn_kernel_desc *rn_kernel_part(const rn_kernel_desc *whole, int64_t units, int64_t count,
                               rn_arena *arena) {
    rn_kernel_desc *part = rn_arena_copy(arena, whole, 1, sizeof *part);
    if (!part || rn_kernel_keep(part, arena))
        return NULL;
    for (int i = 0; i <= whole->input_count; i++)
        ((rn_operand *)part->operands)[i].count -=
            (units - count) * rn_unit_stride(whole, i, units);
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

/* Kernels that compute halves widen whole operands first, and a fault must name its own op. */
static bool can_be_sliced(const rn_step *step) {
    if (!step || !step->live || step->kind != RN_STEP_KERNEL || step->device != RN_CPU)
        return false;
    const rn_kernel_desc *desc = &step->desc;
    if (desc->output_count > 1 || !extent_of((rn_kernel_desc *)desc) || rn_kernel_can_fault(desc))
        return false;
    for (int i = 0; i <= desc->input_count; i++)
        if (rn_dtype_in(desc->operands[i].dtype, RN_HALVES) || reach_of(desc, i).stride < 0)
            return false;
    return true;
}

/* The large input that only this step reads, each part its own share; or RN_NO_INDEX. */
static int passed_input(const rn_step *step, const rn_kernel_desc *desc) {
    for (int i = 0; i < desc->input_count; i++) {
        const rn_buffer *input = step->operands[i];
        if (input->readers > 1 || rn_buffer_bytes(input) < LEAST_PASSED_BYTES ||
            !can_be_sliced(input->producer) || !can_be_sliced(step))
            continue;
        reach r = reach_of(desc, i);
        if (r.last < r.stride && r.stride * extent(desc) == desc->operands[i].count)
            return i;
    }
    return RN_NO_INDEX;
}

/* A round for each sequence, if one is too much for a slice. */
static int64_t rounds_wanted(const rn_step *step) {
    if (step->desc.family != RN_MATMUL || step->desc.matmul.batch.rank < 2)
        return 1;
    size_t bytes =
        RN_MAX(rn_buffer_bytes(step->operands[0]), rn_buffer_bytes(rn_step_output(step)));
    return (int64_t)bytes / extent(&step->desc) > SLICE_BYTES ? extent(&step->desc) : 1;
}

static int64_t common_divisor(int64_t a, int64_t b) {
    while (b) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* A chain as it grows from its last link towards its first. The bytes are those of one round. */
typedef struct candidate {
    rn_chain chain;
    int input_count;
    int64_t weight_bytes, passed_bytes; /* in all; and the most that one link reads and writes */
} candidate;

static bool add_link(candidate *c, rn_step *step, rn_kernel_desc *of_round) {
    candidate longer = *c;
    rn_chain *chain = &longer.chain;
    for (int i = chain->length++; i; i--) {
        chain->links[i] = chain->links[i - 1];
        chain->of_round[i] = chain->of_round[i - 1];
    }
    chain->links[0] = step;
    chain->of_round[0] = of_round;
    chain->units = common_divisor(extent(of_round), chain->units);
    longer.input_count += of_round->input_count;
    int64_t passed = 0;
    for (int i = 0; i <= of_round->input_count; i++) {
        reach r = reach_of(of_round, i);
        int64_t size = (int64_t)rn_dtype_size(of_round->operands[i].dtype);
        if (r.stride < 0)
            return false;
        if (r.stride)
            passed += RN_MIN(r.stride * extent(of_round), of_round->operands[i].count) * size;
        else
            longer.weight_bytes += of_round->operands[i].count * size;
    }
    longer.passed_bytes = RN_MAX(longer.passed_bytes, passed);
    if (chain->rounds * chain->units < 2 * chain->workers ||
        longer.input_count > RN_MOST_CHAIN_INPUTS ||
        longer.weight_bytes > RN_MAX(WEIGHT_BYTES, longer.passed_bytes / chain->units))
        return false;
    *c = longer;
    return true;
}

static rn_status grow_chain(rn_ir *ir, rn_step *link, candidate *c) {
    int64_t rounds = c->chain.rounds = rounds_wanted(link);
    while (c->chain.length < RN_LONGEST_CHAIN && extent(&link->desc) % rounds == 0 &&
           rounds % rounds_wanted(link) == 0) {
        rn_kernel_desc *of_round = rn_kernel_part(&link->desc, rounds, 1, &ir->arena);
        if (!of_round)
            return RN_OUT_OF_MEMORY;
        int input = passed_input(link, &link->desc);
        if (!add_link(c, link, of_round) || input == RN_NO_INDEX ||
            passed_input(link, of_round) != input)
            break;
        link = link->operands[input]->producer;
    }
    return RN_OK;
}

static bool keeps_workers_busy(const rn_chain *chain) {
    int64_t slices = chain->rounds * ((chain->units + chain->slice - 1) / chain->slice);
    int64_t each = (slices + chain->workers - 1) / chain->workers;
    return each * chain->workers * chain->slice * 7 <= chain->rounds * chain->units * 8;
}

static bool choose_slice(candidate *c) {
    rn_chain *chain = &c->chain;
    int64_t fitting = SLICE_BYTES / RN_MAX(c->passed_bytes / chain->units, 1);
    int64_t shared = chain->rounds * chain->units / chain->workers / SLICES_PER_WORKER;
    chain->slice = RN_MAX(RN_MIN(RN_MIN(fitting, shared), chain->units), 1);
    if (chain->slice > TILE_ROWS)
        chain->slice -= chain->slice % TILE_ROWS;
    while (chain->slice > 1 && !keeps_workers_busy(chain))
        chain->slice -= chain->slice > TILE_ROWS ? TILE_ROWS : 1;
    return keeps_workers_busy(chain);
}

static rn_status make_runner(rn_ir *ir, rn_step *step, const candidate *c) {
    rn_chain *chain = rn_arena_copy(&ir->arena, &c->chain, 1, sizeof *chain);
    rn_step *last = rn_arena_copy(&ir->arena, step, 1, sizeof *step);
    rn_buffer **operands = RN_NEW(&ir->arena, rn_buffer *, c->input_count + 1);
    if (!chain || !last || !operands)
        return RN_OUT_OF_MEMORY;
    chain->links[chain->length - 1] = last;
    int count = 0;
    for (int i = 0; i < chain->length; i++) {
        rn_step *link = chain->links[i];
        for (int j = 0; j < link->desc.input_count; j++)
            if (!rn_chain_passes(chain, i, j))
                operands[count++] = link->operands[j];
        link->live = false;
        link->runner = step;
    }
    operands[count] = rn_step_output(last);
    step->desc = (rn_kernel_desc){.input_count = count, .output_count = 1};
    step->operands = operands;
    step->chain = chain;
    return RN_OK;
}

rn_status rn_slice_kernels(rn_ir *ir) {
    int workers = ir->resources->devices->items[RN_CPU]->info.processors;
    for (size_t i = ir->steps.count; i-- > 0 && workers <= MOST_WORKERS;) {
        rn_step *step = ir->steps.items[i];
        if (!step->live || passed_input(step, &step->desc) == RN_NO_INDEX)
            continue;
        candidate c = {.chain.workers = workers};
        RN_TRY(grow_chain(ir, step, &c));
        if (c.chain.length > 1 && choose_slice(&c))
            RN_TRY(make_runner(ir, step, &c));
    }
    return RN_OK;
}
