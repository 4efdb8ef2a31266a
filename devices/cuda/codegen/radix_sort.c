/* The launches of a least-significant-digit radix sort, whose passes alternate between two buffers.
 */
#include "devices/cuda/codegen/radix_sort.h"

enum { DIGITS = 1 << RN_CUDA_DIGIT_BITS, WARP = 32 };

rn_cuda_sort rn_cuda_sort_begin(rn_cuda_jit *jit, int64_t segments, int64_t length,
                                size_t key_bytes) {
    rn_cuda_emit(jit, rn_cuda_radix_sort_source);
    rn_cuda_sort sort = {.segments = segments, .length = length, .key_bytes = key_bytes};
    sort.keys = rn_cuda_add_scratch(jit, segments * length, key_bytes);
    sort.positions = rn_cuda_add_scratch(jit, segments * length, jit->index_bytes);
    return sort;
}

static rn_status add_pass(rn_cuda_jit *jit, rn_cuda_launch launch, const rn_sort_params *params) {
    int64_t threads = params->segments * params->tiles.by * RN_CUDA_THREADS;
    if (params->tiles.by > 1) {
        launch.entry = "count_digits";
        RN_TRY(rn_cuda_add_threads(jit, launch, threads, params, sizeof *params));
        launch.entry = "sum_counts";
        RN_TRY(rn_cuda_add_threads(jit, launch, params->segments * DIGITS * WARP, params,
                                   sizeof *params));
    }
    launch.entry = "place_keys";
    return rn_cuda_add_threads(jit, launch, threads, params, sizeof *params);
}

rn_status rn_cuda_sort_by_bits(rn_cuda_jit *jit, rn_cuda_sort *sort, int first_bit, int end_bit) {
    int64_t count = sort->segments * sort->length;
    int64_t tiles = rn_cuda_tiles(sort->length, RN_CUDA_RADIX_TILE);
    rn_sort_params params = {.segments = sort->segments,
                             .length = sort->length,
                             .tiles = rn_cuda_divider(tiles),
                             .shift = first_bit,
                             .is_first = true};
    rn_cuda_launch launch = {.buffer_count = RN_SORT_BUFFERS};
    rn_cuda_buffer *buffers = launch.buffers;
    buffers[RN_SORT_KEYS] = rn_cuda_add_scratch(jit, count, sort->key_bytes);
    buffers[RN_SORT_POSITIONS] = rn_cuda_add_scratch(jit, count, jit->index_bytes);
    int64_t lines = tiles > 1 ? sort->segments * DIGITS : 0;
    buffers[RN_SORT_COUNTS] = rn_cuda_add_scratch(jit, lines * tiles, jit->index_bytes);
    buffers[RN_SORT_TOTALS] = rn_cuda_add_scratch(jit, lines, jit->index_bytes);
    do {
        /* What the last pass read, or at first the spare room, is what this one writes. */
        buffers[RN_SORT_NEXT_KEYS] = buffers[RN_SORT_KEYS];
        buffers[RN_SORT_NEXT_POSITIONS] = buffers[RN_SORT_POSITIONS];
        buffers[RN_SORT_KEYS] = sort->keys;
        buffers[RN_SORT_POSITIONS] = sort->positions;
        sort->keys = buffers[RN_SORT_NEXT_KEYS];
        sort->positions = buffers[RN_SORT_NEXT_POSITIONS];
        RN_TRY(add_pass(jit, launch, &params));
        params.is_first = false;
        params.shift += RN_CUDA_DIGIT_BITS;
    } while (params.shift < end_bit);
    return RN_OK;
}
