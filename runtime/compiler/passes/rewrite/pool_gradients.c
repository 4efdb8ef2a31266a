/* Does the work that follows a pool's gradient before it, where there are fewer elements. In
 * training a convolution with relu and max_pool, that is the gradient of the relu and that of the
 * bias. */
#include "runtime/compiler/passes/rewrite/rewrite.h"

enum { DY, IMAGES, POOLED }; /* the inputs of a maximum's gradient */
enum { CONDITION, IF_TRUE, IF_FALSE };

/* A gradient reaches only the cells that equal their window's maximum. So in
 * where(bound < images, gradient, 0), that maximum can be compared in place of the cell. */
bool rn_mask_before_unpooling(rn_rewriter *r) {
    const rn_step *select = r->step;
    /* A GPU does the masking in the pool's own launch. */
    if (select->device != RN_CPU || rn_kernel_lone_opcode(&select->desc) != RN_EW_SELECT)
        return false;
    const rn_step *less = rn_producer_nearby(r, select->operands[CONDITION], RN_MAP);
    const rn_step *pool = rn_producer_nearby(r, select->operands[IF_TRUE], RN_POOL_GRAD);
    double otherwise = 1;
    if (!less || !pool || pool->desc.image.average || select->operands[IF_TRUE]->readers > 1 ||
        rn_kernel_lone_opcode(&less->desc) != RN_EW_LESS || less->operands[0]->operand.count > 1 ||
        less->operands[1] != pool->operands[IMAGES] || !rn_step_reads_in_order(less, 1) ||
        !rn_step_reads_in_order(select, CONDITION) || !rn_step_reads_in_order(select, IF_TRUE) ||
        !rn_known_number(r, select->operands[IF_FALSE], &otherwise) || otherwise != 0)
        return false;
    rn_operand dy = pool->operands[DY]->operand;
    const rn_view each = {.strides = {1}}, first = {0};
    rn_buffer *condition =
        rn_add_opcode(r, RN_EW_LESS, RN_BOOL, &(rn_view_set){{1, {dy.count}}, {first, each}, 2},
                      (rn_buffer *[]){less->operands[0], pool->operands[POOLED]});
    rn_buffer *masked = rn_add_opcode(
        r, RN_EW_SELECT, dy.dtype, &(rn_view_set){{1, {dy.count}}, {each, each, first}, 3},
        (rn_buffer *[]){condition, pool->operands[DY], select->operands[IF_FALSE]});
    return rn_replace_kernel(
        r, &pool->desc, (rn_buffer *[]){masked, pool->operands[IMAGES], pool->operands[POOLED]});
}

/* Each window hands out all of its gradient, so a channel's sum is the same before and after. */
bool rn_sum_before_unpooling(rn_rewriter *r) {
    rn_kernel_desc sum = r->step->desc;
    const rn_step *pool = rn_producer_nearby(r, r->step->operands[0], RN_POOL_GRAD);
    if (!pool || sum.axis.combine != RN_EW_ADD || sum.axis.outer > 1 ||
        sum.axis.inner != pool->desc.image.channels)
        return false;
    sum.axis.length = pool->operands[DY]->operand.count / sum.axis.inner;
    return rn_replace_kernel(r, &sum, &pool->operands[DY]);
}
