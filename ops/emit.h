/* The kernels that many ops lower to. For `lower` only, where every shape is known. */
#ifndef RN_OPS_EMIT_H
#define RN_OPS_EMIT_H

#include "ops/builder.h"

/* Calls rn_emit for a kernel with one output. */
const rn_value *rn_emit_one(rn_builder *b, rn_kernel_desc desc, const rn_value *const *inputs,
                            const rn_type *type);
/* Emits a map that loads its inputs, broadcast to the result's shape, takes these steps, and stores
 * what the last one gives. Register i holds input i. */
const rn_value *rn_emit_map(rn_builder *b, const rn_instr *steps, int step_count,
                            const rn_value *const *inputs, int input_count, const rn_type *type);
/* The same for one instruction. */
const rn_value *rn_emit_opcode(rn_builder *b, rn_opcode opcode, const rn_value *const *inputs,
                               const rn_type *type);
/* Gives the elements that `view` reads from `x` at each point of `shape`. Nothing is copied if that
 * is all of them, in order. */
const rn_value *rn_emit_move(rn_builder *b, const rn_value *x, const rn_view *view,
                             const rn_shape *shape);
const rn_value *rn_emit_broadcast(rn_builder *b, const rn_value *x, const rn_shape *shape);
/* Gives x with two axes exchanged. */
const rn_value *rn_emit_swap(rn_builder *b, const rn_value *x, int axis, int other);
/* Gathers the slices at the indices along an axis. */
const rn_value *rn_emit_take(rn_builder *b, const rn_value *x, const rn_value *indices, int axis);
/* A tensor full of `number`, converted as `cast` would. */
const rn_value *rn_emit_fill(rn_builder *b, const rn_type *type, double number);
/* The i64 numbers from 0 up to `count`, along the first of `rank` axes; the others have size 1. */
const rn_value *rn_emit_iota(rn_builder *b, int64_t count, int rank);
/* Adds the updates into zeros, at the places that `gather` would have read. */
const rn_value *rn_emit_scatter_add(rn_builder *b, rn_gather_desc gather, const rn_value *updates,
                                    const rn_value *indices, const rn_type *type);
/* Adds the updates into zeros along one axis, at a vector of indices. The axis gets size
 * `length`. */
const rn_value *rn_emit_scatter_along(rn_builder *b, const rn_value *updates, int axis,
                                      const rn_value *indices, int64_t length);

/* Complete `lower` rules that give the first tensor in the result's shape, reshaped or
 * broadcast. */
void rn_lower_alias(rn_builder *b, const rn_call *call, const rn_type *types, const rn_value **out);
void rn_lower_broadcast(rn_builder *b, const rn_call *call, const rn_type *types,
                        const rn_value **out);

/* Allocates a table of indices or weights that depend only on shapes. The caller fills it in and
 * passes it to rn_adopt_tensor. Gives NULL after a failure. A huge table is refused, because no
 * device's memory limit applies to it yet. */
rn_tensor *rn_new_table(rn_builder *b, rn_dtype dtype, const rn_shape *shape);
/* Sets an element, converted as `cast` would. */
void rn_table_set(rn_tensor *table, int64_t index, double number);

/* A kernel of one input that works along axes [from, to) of `shape`, taken as one. */
rn_kernel_desc rn_axis_kernel(rn_family family, const rn_shape *shape, int from, int to);

#endif
