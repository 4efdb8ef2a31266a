/* What the generators of all families share: the start of the source, launches and scratch. */
#include "devices/cuda/codegen/codegen.h"

#include <string.h>

#include "devices/cuda/routes/route.h"

_Static_assert(RN_CUDA_RANK == RN_MAX_RANK && RN_CUDA_BUFFERS == RN_MAX_MAP_INPUTS + RN_MAX_OUTPUTS,
               "the kernels' limits must be the descriptors'");
_Static_assert(+RN_CUDA_FAULT_DIVISION == +RN_FAULT_DIVISION &&
                   +RN_CUDA_FAULT_POWER == +RN_FAULT_POWER &&
                   +RN_CUDA_FAULT_INDEX == +RN_FAULT_INDEX,
               "the kernels' faults must be the descriptors'");

enum { BLOCKS_PER_MULTIPROCESSOR = 2048 / RN_CUDA_THREADS };

/* Up to here indices are 32-bit, with room to spare for rounding a position up to a whole tile. */
#define MAX_NARROW_ELEMENTS (INT64_C(1) << 29)

static bool has_narrow_indices(const rn_kernel_desc *desc) {
    for (int i = 0; i < desc->input_count + desc->output_count; i++)
        if (desc->operands[i].count > MAX_NARROW_ELEMENTS)
            return false;
    /* A prologue that broadcasts may have more points than any operand has elements. */
    return rn_core_input(desc).count <= MAX_NARROW_ELEMENTS;
}

rn_status rn_cuda_generate(rn_cuda_jit *jit, const rn_cuda_route *route, const rn_cuda_card *card,
                           const rn_kernel_desc *desc) {
    jit->name = route->name;
    jit->card = *card;
    jit->max_blocks = (int64_t)RN_MAX(card->processors, 1) * BLOCKS_PER_MULTIPROCESSOR;
    jit->can_fault = rn_kernel_can_fault(desc);
    jit->is_fast = route->check && !jit->has_failed_check && !card->is_plain;
    rn_cuda_emit(jit, rn_cuda_params_source);
    rn_text_printf(&jit->source, "#define FAST %d\nnamespace rn {\n", jit->is_fast);
    rn_cuda_emit(jit, rn_cuda_numbers_source);
    jit->index_bytes = has_narrow_indices(desc) ? sizeof(int32_t) : sizeof(int64_t);
    rn_text_printf(&jit->source, "typedef i%zu Index;\n", 8 * jit->index_bytes);
    rn_cuda_emit(jit, rn_cuda_indexing_source);
    rn_cuda_emit(jit, rn_cuda_opcodes_source);
    rn_cuda_emit(jit, rn_cuda_vectors_source);
    RN_TRY(route->generate(jit, desc));
    rn_cuda_emit(jit, "}\n");
    return rn_text_status(&jit->source);
}

void rn_cuda_jit_release(rn_cuda_jit *jit) {
    rn_text_release(&jit->source);
    rn_free(jit->launches.items);
    rn_arena_release(&jit->arena);
    *jit = (rn_cuda_jit){0};
}

/* ---- Source ---- */

void rn_cuda_emit(rn_cuda_jit *jit, const char *source) {
    rn_text_append(&jit->source, source, strlen(source));
}

const char *rn_cuda_type_name(rn_dtype dtype) {
    return dtype == RN_BOOL ? "boolean" : rn_dtype_name(dtype);
}

void rn_cuda_emit_type(rn_cuda_jit *jit, rn_dtype dtype) {
    rn_text_printf(&jit->source, "typedef %s T;\ntypedef %s Wide;\n", rn_cuda_type_name(dtype),
                   rn_dtype_name(rn_dtype_in(dtype, RN_HALVES) ? RN_F32 : dtype));
}

void rn_cuda_emit_word(rn_cuda_jit *jit, rn_dtype dtype) {
    rn_text_printf(&jit->source, "typedef u%zu T;\n", 8 * rn_dtype_size(dtype));
}

/* ---- Launches ---- */

static unsigned block_threads(const rn_cuda_launch *launch) {
    return launch->threads ? launch->threads : RN_CUDA_THREADS;
}

static rn_status add_blocks(rn_cuda_jit *jit, rn_cuda_launch launch, int64_t blocks,
                            const void *params, size_t params_size) {
    if (blocks > INT32_MAX)
        return rn_fail(RN_OUT_OF_MEMORY, "out of memory: %s needs more blocks than a GPU can start",
                       jit->name);
    launch.blocks = (unsigned)blocks;
    launch.threads = block_threads(&launch);
    memcpy(launch.programs, jit->programs, sizeof launch.programs);
    launch.params = rn_arena_copy(&jit->arena, params, 1, params_size);
    if (!launch.params)
        return RN_OUT_OF_MEMORY;
    return RN_PUSH(jit->launches, launch);
}

rn_status rn_cuda_add_launch(rn_cuda_jit *jit, rn_cuda_launch launch, int64_t tiles,
                             const void *params, size_t params_size) {
    return add_blocks(jit, launch, RN_MIN(tiles, jit->max_blocks), params, params_size);
}

rn_status rn_cuda_add_threads(rn_cuda_jit *jit, rn_cuda_launch launch, int64_t threads,
                              const void *params, size_t params_size) {
    return add_blocks(jit, launch, rn_cuda_tiles(threads, block_threads(&launch)), params,
                      params_size);
}

rn_cuda_launch rn_cuda_launch_over(const char *entry, const rn_kernel_desc *desc) {
    rn_cuda_launch launch = {.entry = entry,
                             .buffer_count = desc->input_count + desc->output_count};
    for (int i = 0; i < launch.buffer_count; i++)
        launch.buffers[i] = rn_cuda_operand(i);
    return launch;
}

rn_cuda_buffer rn_cuda_add_scratch(rn_cuda_jit *jit, int64_t count, size_t item_size) {
    rn_cuda_buffer buffer = {true, jit->scratch_bytes};
    jit->scratch_bytes += rn_align_up((size_t)count * item_size, RN_CUDA_ALIGNMENT);
    return buffer;
}

/* ---- Vectors and indices ---- */

int rn_cuda_vector_width(const rn_cuda_jit *jit, const rn_operand *operands, int count) {
    size_t narrowest = RN_CUDA_VECTOR_BYTES;
    size_t widest = 1;
    for (int i = 0; i < count; i++) {
        /* A scalar is not read as a vector, so it has no say unless it is the last operand. */
        if (operands[i].count == 1 && i + 1 < count)
            continue;
        narrowest = RN_MIN(narrowest, rn_dtype_size(operands[i].dtype));
        widest = RN_MAX(widest, rn_dtype_size(operands[i].dtype));
    }
    size_t width = RN_MIN(RN_CUDA_VECTOR_BYTES / narrowest, 2 * RN_CUDA_VECTOR_BYTES / widest);
    return jit->is_fast ? (int)width : 1;
}

int rn_cuda_width_dividing(int width, int64_t extent) {
    enum { LESSER_WIDTH = 4 };
    if (extent % width == 0)
        return width;
    return width > LESSER_WIDTH && extent % LESSER_WIDTH == 0 ? LESSER_WIDTH : 1;
}

/* Division by multiplication, after Granlund and Montgomery. A larger divisor occurs only with
 * 64-bit indices, for which the kernels use real division. */
rn_divider rn_cuda_divider(int64_t by) {
    if (by > INT32_MAX)
        return (rn_divider){.by = by};
    int shift = rn_cuda_log2_above(by);
    uint64_t excess = (UINT64_C(1) << shift) - (uint64_t)by;
    return (rn_divider){by, (unsigned)((excess << 32) / (uint64_t)by + 1), (unsigned)shift};
}

rn_walk rn_cuda_walk(const rn_shape *shape) {
    rn_walk walk = {.count = rn_shape_count(shape), .rank = shape->rank};
    for (int axis = 0; axis < shape->rank; axis++)
        walk.dims[axis] = rn_cuda_divider(shape->dims[shape->rank - 1 - axis]);
    return walk;
}

rn_strides rn_cuda_strides(const rn_view *view, int rank) {
    rn_strides strides = {.offset = view->offset};
    for (int axis = 0; axis < rank; axis++)
        strides.steps[axis] = view->strides[rank - 1 - axis];
    return strides;
}
