/* The compiler's passes, in the order in which compile.c runs them. Each has a file or a folder of
 * its own here. */
#ifndef RN_RUNTIME_COMPILER_PASSES_PASSES_H
#define RN_RUNTIME_COMPILER_PASSES_PASSES_H

#include "runtime/compiler/ir.h"

typedef rn_status rn_pass_function(rn_ir *ir);

/* lower.c: turns ops into kernel steps, eliminating common subexpressions on the way. */
rn_pass_function rn_lower_ops;
/* fold.c: turns the steps that depend on no feed or variable into constants. */
rn_pass_function rn_fold_constants;
/* dead_code.c: removes the steps that no output needs. */
rn_pass_function rn_eliminate_dead_code;
/* place/: gives every op, step and buffer a device. */
rn_pass_function rn_place_ops;
/* composites.c: replaces the lowering of a composite op by one kernel, if its device has one. */
rn_pass_function rn_select_composites;
/* rewrite/: the first cancels transposes. The second replaces patterns of steps by cheaper ones,
 * which may round differently. */
rn_pass_function rn_cancel_transposes, rn_replace_patterns;
/* fuse.c: merges elementwise steps with each other, and into the epilogues of products. */
rn_pass_function rn_fuse_kernels;
/* merge/: on a GPU, makes one product of those of one input by several constants. */
rn_pass_function rn_merge_products;
/* multi_output.c: on a GPU, merges a map into its first reader, which stores both results. */
rn_pass_function rn_fuse_outputs;
/* groups.c: lets each device fuse kernels in its own way. */
rn_pass_function rn_fuse_groups;
/* schedule.c: lists the live steps in order, adding copies and waits. */
rn_pass_function rn_schedule_steps;
/* prepare.c: has the devices build their kernels, and prepack or upload their constants. */
rn_pass_function rn_prepare_kernels;
/* memory_plan.c: gives buffers and scratch their offsets in the arenas. */
rn_pass_function rn_plan_memory;
/* groups.c: lets each device take adjacent steps, to launch them with one call. */
rn_pass_function rn_form_sequences;

/* groups.c, for prepare.c: has the device of an RN_STEP_GROUP build its kernel. */
rn_status rn_group_step_prepare(rn_ir *ir, rn_step *step, rn_constant *const *constants);
/* prepare.c, for groups.c: sets step->prepared_desc to a copy that the plan owns. */
rn_status rn_step_keep_desc(rn_ir *ir, rn_step *step);
/* Gives the plan a new kernel, or on failure destroys it. */
rn_status rn_plan_own_kernel(rn_plan *plan, rn_kernel *kernel);

#endif
