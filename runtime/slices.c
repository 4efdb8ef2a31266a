/* Finds the chains that are worth walking in slices. */
#include "runtime/slices.h"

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
    case RN_MAP: return &desc->map.dims[0];
    case RN_REDUCE:
    case RN_ARG_REDUCE:
    case RN_SCAN:
    case RN_NORMALIZE: return &desc->axis.outer;
    case RN_MATMUL: return desc->matmul.batch.rank ? &desc->matmul.batch.dims[0] : &desc->matmul.m;
    case RN_CONV:
    case RN_POOL: return &desc->image.batch;
    default: return NULL;
    }
}

static int64_t extent(const rn_kernel_desc *desc) { return *extent_of((rn_kernel_desc *)desc); }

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
    if (is_left && !p->batch.rank) r.stride = row;
    else r.last += ((is_left ? p->m : p->k) - 1) * row;
    return r;
}

static reach reach_of(const rn_kernel_desc *desc, int operand) {
    int64_t parts = extent(desc), count = desc->operands[operand].count;
    reach dense = {count / parts - 1, count / parts};
    if (operand == desc->input_count) return dense;
    if (desc->family == RN_MAP) return reach_of_view(&desc->views[operand], &desc->map);
    if (operand >= 2) { /* of an epilogue */
        const rn_view *view = &desc->views[operand];
        rn_shape rows = rn_product_rows(desc);
        int64_t each = rows.dims[0] / parts;
        return reach_of_view(
            &(rn_view){view->offset, {each * view->strides[0], view->strides[0], view->strides[1]}},
            &(rn_shape){3, {parts, each, rows.dims[1]}});
    }
    if (desc->family == RN_MATMUL) return reach_of_factor(&desc->matmul, operand == 0);
    return operand ? (reach){count - 1, 0} : dense;
}

int64_t rn_unit_stride(const rn_kernel_desc *desc, int operand, int64_t units) {
    return extent(desc) / units * reach_of(desc, operand).stride;
}

void rn_kernel_shorten(rn_kernel_desc *desc, int64_t units, int64_t count) {
    for (int i = 0; i <= desc->input_count; i++)
        ((rn_operand *)desc->operands)[i].count -= (units - count) * rn_unit_stride(desc, i, units);
    *extent_of(desc) = extent(desc) / units * count;
    rn_kernel_simplify(desc);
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

/* The producer of a large input that only this step reads, each part its own share; or NULL. */
static rn_step *link_before(const rn_step *step) {
    for (int i = 0; i < step->desc.input_count; i++) {
        const rn_buffer *input = step->operands[i];
        if (input->readers > 1 || rn_buffer_bytes(input) < LEAST_PASSED_BYTES ||
            !can_be_sliced(input->producer) || !can_be_sliced(step))
            continue;
        reach r = reach_of(&step->desc, i);
        if (r.last < r.stride && r.stride * extent(&step->desc) == input->operand.count)
            return input->producer;
    }
    return NULL;
}

static int64_t common_divisor(int64_t a, int64_t b) {
    while (b) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* A chain as it grows from its last link towards its first. */
typedef struct candidate {
    rn_chain chain;
    int input_count;
    int64_t weight_bytes, passed_bytes; /* in all; and the most that one link reads and writes */
} candidate;

static bool add_link(candidate *c, rn_step *step) {
    candidate longer = *c;
    rn_chain *chain = &longer.chain;
    if (chain->length == RN_LONGEST_CHAIN) return false;
    for (int i = chain->length++; i; i--) chain->links[i] = chain->links[i - 1];
    chain->links[0] = step;
    chain->units = common_divisor(extent(&step->desc), chain->units);
    longer.input_count += step->desc.input_count;
    int64_t passed = 0;
    for (int i = 0; i <= step->desc.input_count; i++) {
        int64_t bytes = (int64_t)rn_buffer_bytes(step->operands[i]);
        if (reach_of(&step->desc, i).stride) passed += bytes;
        else longer.weight_bytes += bytes;
    }
    longer.passed_bytes = RN_MAX(longer.passed_bytes, passed);
    if (chain->units < 2 * chain->workers || longer.input_count > RN_MOST_CHAIN_INPUTS ||
        longer.weight_bytes > RN_MAX(WEIGHT_BYTES, longer.passed_bytes / chain->units))
        return false;
    *c = longer;
    return true;
}

static bool keeps_workers_busy(const rn_chain *chain) {
    int64_t round = chain->slice * chain->workers;
    return (chain->units + round - 1) / round * round * 7 <= chain->units * 8;
}

static bool choose_slice(candidate *c) {
    rn_chain *chain = &c->chain;
    int64_t fitting = SLICE_BYTES / RN_MAX(c->passed_bytes / chain->units, 1);
    chain->slice = RN_MAX(RN_MIN(fitting, chain->units / chain->workers / SLICES_PER_WORKER), 1);
    if (chain->slice > TILE_ROWS) chain->slice -= chain->slice % TILE_ROWS;
    while (chain->slice > 1 && !keeps_workers_busy(chain))
        chain->slice -= chain->slice > TILE_ROWS ? TILE_ROWS : 1;
    return keeps_workers_busy(chain);
}

static rn_status make_runner(rn_draft *draft, rn_step *step, const candidate *c) {
    rn_chain *chain = rn_arena_copy(&draft->arena, &c->chain, 1, sizeof *chain);
    rn_step *last = rn_arena_copy(&draft->arena, step, 1, sizeof *step);
    rn_buffer **operands = RN_NEW(&draft->arena, rn_buffer *, c->input_count + 1);
    if (!chain || !last || !operands) return RN_OUT_OF_MEMORY;
    chain->links[chain->length - 1] = last;
    int count = 0;
    for (int i = 0; i < chain->length; i++) {
        rn_step *link = chain->links[i];
        for (int j = 0; j < link->desc.input_count; j++)
            if (!rn_chain_passes(chain, i, j)) operands[count++] = link->operands[j];
        link->live = false;
        link->runner = step;
    }
    operands[count] = rn_step_output(last);
    step->desc = (rn_kernel_desc){.input_count = count, .output_count = 1};
    step->operands = operands;
    step->chain = chain;
    return RN_OK;
}

rn_status rn_draft_slice(rn_draft *draft) {
    int workers = draft->planner->machine->devices[RN_CPU]->info.processors;
    for (size_t i = draft->steps.count; i-- > 0 && workers <= MOST_WORKERS;) {
        rn_step *step = draft->steps.items[i];
        if (!step->live || !link_before(step)) continue;
        candidate c = {.chain.workers = workers};
        for (rn_step *link = step; link && add_link(&c, link);) link = link_before(link);
        if (c.chain.length > 1 && choose_slice(&c)) RN_TRY(make_runner(draft, step, &c));
    }
    return RN_OK;
}
