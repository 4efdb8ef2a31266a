/* Peephole rewriting: rules that replace a placed step by cheaper ones, and what they are written
 * with.
 *
 * A rule looks at one step and at the producers of its inputs. It adds kernels, and ends by making
 * the last of them the step. Until then nothing has changed, so a rule may give up at any point.
 * Producers that lose their last reader die. A value that is fetched has a reader, and so stays. */
#ifndef RN_RUNTIME_COMPILER_PASSES_REWRITE_REWRITE_H
#define RN_RUNTIME_COMPILER_PASSES_REWRITE_REWRITE_H

#include "ops/view.h"
#include "runtime/compiler/passes/fold.h"

typedef struct rn_rewriter {
    rn_ir *ir;
    rn_step *step;      /* a live kernel with one output */
    rn_step_list steps; /* those before it, and from `first_added` on what the rule has added */
    size_t first_added;
    rn_status status; /* the first failure, after which nothing is added */
} rn_rewriter;

/* The kernel of this family that computes the buffer on the step's device, or NULL. */
const rn_step *rn_producer_nearby(const rn_rewriter *r, const rn_buffer *buffer, rn_family family);
/* The elements of a constant; NULL for any other buffer. */
const void *rn_known_elements(rn_rewriter *r, rn_buffer *buffer);
/* Whether all the elements of a buffer are known to be one number, which is then *out. */
bool rn_known_number(rn_rewriter *r, rn_buffer *buffer, double *out);

/* Larger constants may be there to overflow, or to round what they are added to. */
#define RN_MODERATE 1048576.0

/* These give the output, or NULL after a failure. `desc` has its input count, and may point to the
 * stack. A move reads `source` through `view` at each point of `shape`. */
rn_buffer *rn_add_kernel(rn_rewriter *r, const rn_kernel_desc *desc, rn_buffer *const *inputs,
                         rn_operand output);
rn_buffer *rn_add_move(rn_rewriter *r, rn_buffer *source, rn_shape shape, rn_view view);
/* Gives what the walk reads of `source` through view `via`, which may need no move. */
rn_buffer *rn_make_dense(rn_rewriter *r, rn_buffer *source, const rn_view_set *walk, int via);
rn_buffer *rn_add_gather(rn_rewriter *r, rn_gather_desc g, rn_buffer *data, rn_buffer *indices);
/* Adds a map of one opcode, which reads input i through the walk's view i. */
rn_buffer *rn_add_opcode(rn_rewriter *r, rn_opcode opcode, rn_dtype dtype, const rn_view_set *walk,
                         rn_buffer *const *inputs);
/* Makes the step compute `result`, the newest output. False if that is NULL, or the device refuses
 * one of the kernels. */
bool rn_replace_step(rn_rewriter *r, const rn_buffer *result);
/* The same, for one kernel with the step's output. */
bool rn_replace_kernel(rn_rewriter *r, const rn_kernel_desc *desc, rn_buffer *const *inputs);

/* If a move computes *buffer, which view `via` reads, makes the walk read that move's source. */
bool rn_look_through_move(const rn_rewriter *r, rn_view_set *walk, int via, rn_buffer **buffer);
/* The same for any move, wherever and whenever it runs. */
bool rn_compose_with_move(const rn_step *move, rn_view_set *walk, int via);

/* Gives whether it replaced the step. */
typedef bool rn_rule(rn_rewriter *r);

/* transposes.c */
rn_rule rn_reorder_map, rn_reorder_assembly, rn_reorder_around_axis, rn_dilate_convolution;
/* matmuls.c */
rn_rule rn_stride_left_factor, rn_stride_right_factor, rn_put_weights_on_the_right,
    rn_store_weights_by_output;
/* attention.c and attention_operands.c */
rn_rule rn_find_attention, rn_stride_attention, rn_place_attention_result;
/* narrow.c. The second marks each gather whose table is also a product's weights. */
rn_rule rn_keep_weights_narrow;
void rn_mark_tied_tables(const rn_ir *ir);
/* padding.c */
rn_rule rn_fold_padding, rn_fold_crop;
/* quantized.c and integer_products.c */
rn_rule rn_choose_sign, rn_pool_integers, rn_quantize_early, rn_gather_before_widening,
    rn_multiply_integers, rn_requantize;
/* pool_gradients.c */
rn_rule rn_mask_before_unpooling, rn_sum_before_unpooling;
/* sparse_updates.c. It looks at maps that are already fused, so fuse.c calls for its walk. */
rn_rule rn_update_sparsely;
rn_status rn_find_sparse_updates(rn_ir *ir);
/* replace.c */
rn_rule rn_replace_pattern;

#endif
