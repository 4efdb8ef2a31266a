/* Code generation: turns a kernel descriptor into CUDA source and a list of launches, for NVRTC to
 * compile at run time (JIT). It needs no GPU and no library. */
#ifndef RN_DEVICES_CUDA_CODEGEN_CODEGEN_H
#define RN_DEVICES_CUDA_CODEGEN_CODEGEN_H

#include "base/memory.h"
#include "devices/cuda/kernels/params.h"
#include "devices/cuda/loader/api.h"
#include "ops/kernel.h"

enum { RN_CUDA_ALIGNMENT = 256 }; /* of cuMemAlloc */

enum { RN_CUDA_PROGRAMS = 2 }; /* a prologue and an epilogue */

/* All that the rules and the generators may know of a GPU. */
typedef struct rn_cuda_card {
    int capability, processors;
    bool tf32;     /* the option asks for it, and the card has it */
    bool is_plain; /* the option turns off every route that has a check */
    uint64_t memory_limit;
} rn_cuda_card;

typedef struct rn_cuda_route rn_cuda_route; /* in routes/route.h */

/* What a kernel finds in one of its buffers: an operand, or a part of the scratch. */
typedef struct rn_cuda_buffer {
    bool in_scratch;
    size_t at; /* the operand's number, or an offset in bytes */
} rn_cuda_buffer;

typedef struct rn_cuda_launch {
    const char *entry;
    rn_cu_function *function; /* set when the module is loaded */
    unsigned blocks;
    unsigned threads;      /* in a block; 0 stands for RN_CUDA_THREADS */
    unsigned shared_bytes; /* of dynamic shared memory */
    int buffer_count;
    rn_cuda_buffer buffers[RN_CUDA_BUFFERS];
    void *params;
    void *programs[RN_CUDA_PROGRAMS]; /* the arguments after that; see program.h */
} rn_cuda_launch;

/* One generated kernel. It is empty when zeroed. */
typedef struct rn_cuda_jit {
    const char *name; /* for reports */
    rn_cuda_card card;
    rn_text source; /* the same for most sizes of tensor below 2^29 elements */
    RN_LIST(rn_cuda_launch) launches;
    size_t scratch_bytes;
    int64_t max_blocks;
    size_t index_bytes; /* the size of the kernels' Index */
    bool can_fault;
    bool has_failed_check; /* set beforehand, for a route that is to write its plain form */
    /* Whether the route has a check and has not failed it. Only then does the code use vectors, the
     * card's own conversions, and whatever else that check covers. */
    bool is_fast;
    uint32_t aligned_operands; /* bit i has operand i aligned to 16 bytes, by a copy if need be */
    void *programs[RN_CUDA_PROGRAMS];
    int program_count;
    rn_arena arena;
} rn_cuda_jit;

/* Runs the generator of a route that takes the descriptor. Release `jit` also after a failure. */
rn_status rn_cuda_generate(rn_cuda_jit *jit, const rn_cuda_route *route, const rn_cuda_card *card,
                           const rn_kernel_desc *desc);
void rn_cuda_jit_release(rn_cuda_jit *jit);

/* The launches of RN_RANDOM are not run in turn: each draw uses one or the other. */
enum { RN_CUDA_LAUNCH_PHILOX, RN_CUDA_LAUNCH_WRAP_ONES };

/* ---- For the generators of the families ---- */

typedef rn_status rn_cuda_generator(rn_cuda_jit *jit, const rn_kernel_desc *desc);
rn_cuda_generator rn_cuda_generate_map, rn_cuda_generate_move, rn_cuda_generate_assemble,
    rn_cuda_generate_reduce, rn_cuda_generate_scan, rn_cuda_generate_normalize,
    rn_cuda_generate_compact, rn_cuda_generate_gather, rn_cuda_generate_top_k,
    rn_cuda_generate_matmul, rn_cuda_generate_image, rn_cuda_generate_scatter,
    rn_cuda_generate_filter_grad, rn_cuda_generate_random, rn_cuda_generate_window,
    rn_cuda_generate_fused_random, rn_cuda_generate_sorted_scatter, rn_cuda_generate_selection,
    rn_cuda_generate_radix_top_k, rn_cuda_generate_pool_grad;

/* The files of kernels/, which the build turns into strings. */
extern const char rn_cuda_params_source[], rn_cuda_numbers_source[], rn_cuda_indexing_source[],
    rn_cuda_opcodes_source[], rn_cuda_vectors_source[], rn_cuda_map_source[], rn_cuda_move_source[],
    rn_cuda_fold_source[], rn_cuda_axis_source[], rn_cuda_norms_source[], rn_cuda_row_source[],
    rn_cuda_map_pack_source[], rn_cuda_draw_source[], rn_cuda_draw_fused_source[],
    rn_cuda_resample_source[], rn_cuda_runs_source[], rn_cuda_tuples_source[],
    rn_cuda_scatter_shards_source[], rn_cuda_scatter_sorted_source[], rn_cuda_radix_sort_source[],
    rn_cuda_ranks_source[], rn_cuda_select_source[], rn_cuda_top_k_sorted_source[],
    rn_cuda_reduce_source[], rn_cuda_scan_source[], rn_cuda_compact_source[],
    rn_cuda_normalize_source[], rn_cuda_gather_source[], rn_cuda_top_k_source[],
    rn_cuda_matmul_source[], rn_cuda_window_source[], rn_cuda_conv_source[], rn_cuda_pool_source[],
    rn_cuda_scatter_source[], rn_cuda_conv_grad_source[], rn_cuda_pool_grad_source[],
    rn_cuda_philox_source[];

void rn_cuda_emit(rn_cuda_jit *jit, const char *source);
/* Declares T, how a dtype is stored, and Wide, how it is computed. */
void rn_cuda_emit_type(rn_cuda_jit *jit, rn_dtype dtype);
/* Declares T as an unsigned integer of the dtype's size, so that all dtypes of that size share the
 * kernels that only move elements. */
void rn_cuda_emit_word(rn_cuda_jit *jit, rn_dtype dtype);
/* Returns the name that the source uses for a dtype. */
const char *rn_cuda_type_name(rn_dtype dtype);

/* Adds a launch with a copy of `params`. Its grid has a block for each tile, up to max_blocks. */
rn_status rn_cuda_add_launch(rn_cuda_jit *jit, rn_cuda_launch launch, int64_t tiles,
                             const void *params, size_t params_size);
/* The same with no limit to the grid, for a kernel that has no loop over it. The grid has at least
 * that many threads, in whole blocks. */
rn_status rn_cuda_add_threads(rn_cuda_jit *jit, rn_cuda_launch launch, int64_t threads,
                              const void *params, size_t params_size);
/* Returns a launch whose buffers are the descriptor's operands, in order. */
rn_cuda_launch rn_cuda_launch_over(const char *entry, const rn_kernel_desc *desc);
rn_cuda_buffer rn_cuda_add_scratch(rn_cuda_jit *jit, int64_t count, size_t item_size);

/* The number of elements in a thread's vector: 16 bytes of the narrowest of these operands, but at
 * most 32 of the widest. It is 1 unless the code is fast. */
int rn_cuda_vector_width(const rn_cuda_jit *jit, const rn_operand *operands, int count);
/* That width if it divides `extent`, or else 4 if that does, or else 1. Each width is another
 * kernel to compile, so there are no more. */
int rn_cuda_width_dividing(int width, int64_t extent);

/* The geometry of a descriptor that has an `image`. */
rn_image_params rn_cuda_image_params(const rn_kernel_desc *desc);
rn_divider rn_cuda_divider(int64_t by);
rn_walk rn_cuda_walk(const rn_shape *shape);
rn_strides rn_cuda_strides(const rn_view *view, int rank);

static inline rn_cuda_buffer rn_cuda_operand(int number) {
    return (rn_cuda_buffer){.at = (size_t)number};
}

static inline int64_t rn_cuda_tiles(int64_t count, int64_t tile) {
    return (count - 1) / tile + 1;
}

/* Returns the least n with 2^n >= count. */
static inline int rn_cuda_log2_above(int64_t count) {
    int log2 = 0;
    while (INT64_C(1) << log2 < count)
        log2++;
    return log2;
}

#endif
