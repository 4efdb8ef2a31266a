/* What the generators of all families share: the start of the source, launches and scratch. */
#include "devices/cuda/codegen/codegen.h"

#include <string.h>

#include "devices/cuda/routes/route.h"

_Static_assert(RN_CUDA_RANK == RN_MAX_RANK && +RN_CUDA_INPUTS == +RN_MAX_MAP_INPUTS &&
                   RN_CUDA_BUFFERS == RN_MAX_MAP_INPUTS + RN_MAX_OUTPUTS &&
                   +RN_CUDA_CONSTANTS == +RN_MAX_CODE,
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
    return true;
}

rn_status rn_cuda_generate(rn_cuda_jit *jit, const rn_cuda_route *route, const rn_cuda_card *card,
                           const rn_kernel_desc *desc) {
    jit->name = route->name;
    jit->card = *card;
    jit->max_blocks = (int64_t)RN_MAX(card->processors, 1) * BLOCKS_PER_MULTIPROCESSOR;
    jit->can_fault = rn_kernel_can_fault(desc);
    rn_cuda_emit(jit, rn_cuda_params_source);
    rn_cuda_emit(jit, "namespace rn {\n");
    rn_cuda_emit(jit, rn_cuda_numbers_source);
    rn_text_printf(&jit->source, "typedef %s Index;\n", has_narrow_indices(desc) ? "i32" : "i64");
    rn_cuda_emit(jit, rn_cuda_indexing_source);
    rn_cuda_emit(jit, rn_cuda_opcodes_source);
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

rn_status rn_cuda_add_launch(rn_cuda_jit *jit, rn_cuda_launch launch, int64_t tiles,
                             const void *params, size_t params_size) {
    launch.blocks = (unsigned)RN_MIN(tiles, jit->max_blocks);
    launch.params = rn_arena_copy(&jit->arena, params, 1, params_size);
    if (!launch.params)
        return RN_OUT_OF_MEMORY;
    return RN_PUSH(jit->launches, launch);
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
