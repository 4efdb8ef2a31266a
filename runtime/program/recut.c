/* Cutting a program again, so that little of it is compiled when only some of its shapes change.
 *
 * A decoder that is fed its cache gets a new shape with every token, but only its attention sees
 * that. So the ops that vary go into segments of their own, and the steady ones keep their plans:
 *
 *     segment   0           1           2                    3           4
 *               q, k, v     attention   the rest, q, k, v    attention   the rest
 *
 * Steady segments are even, and varying ones odd. Segment 3 is a duplicate of segment 1, so one
 * compilation serves both (duplicates.c). Any cut is correct, so a wrong guess at what varies costs
 * only time. */
#include <limits.h>

#include "runtime/program/program.h"

static int producer_of(const rn_program *program, const rn_program_op *op, int input) {
    return program->values.items[op->inputs[input]].op;
}

/* Ranks must meet at their all-reduces in one order, whatever shapes each has seen. */
bool rn_program_can_be_recut(const rn_program *program) {
    bool can = !program->has_actions && !program->uses_variables;
    for (size_t i = 0; can && i < program->ops.count; i++) {
        const rn_node *node = program->ops.items[i].node;
        can = !rn_node_is_random(node) && node->call.op != &rn_op_all_reduce;
    }
    return can;
}

/* A static value that follows from a changing shape changes too, and so may any other value that
 * decides a shape. */
static bool varies(const rn_program *program, int index, const bool *earlier) {
    const rn_program_op *op = &program->ops.items[index];
    bool found = program->changed_ops[index];
    for (rn_input_cursor in = rn_op_inputs(op); rn_input_next(&in);) {
        int input = producer_of(program, op, in.index);
        found |=
            program->ops.items[input].is_static ? earlier[input] : rn_param_needs_data(in.param);
    }
    return found;
}

static bool is_misplaced(const rn_program_op *op, bool is_varying) {
    return !op->is_static && !rn_op_is_source(op) && op->segment % 2 != is_varying;
}

static void run_early(rn_program *program, bool *varying) {
    for (int i = 0; i < (int)program->ops.count; i++) {
        rn_program_op *op = &program->ops.items[i];
        varying[i] = varies(program, i, varying);
        for (rn_input_cursor in = rn_op_inputs(op); rn_input_next(&in);) {
            const rn_program_op *input = &program->ops.items[producer_of(program, op, in.index)];
            op->segment = RN_MAX(op->segment, input->segment + rn_must_have_run(input, in.param));
        }
        op->segment += is_misplaced(op, varying[i]);
        program->segment_count = RN_MAX(program->segment_count, op->segment + 1);
    }
}

/* What each layer derives from the feeds, such as its mask, then lies with that layer. */
static void run_late(rn_program *program, const bool *varying, int *latest) {
    for (size_t i = 0; i < program->ops.count; i++)
        latest[i] = INT_MAX;
    for (size_t i = program->ops.count; i-- > 0;) {
        rn_program_op *op = &program->ops.items[i];
        if (latest[i] != INT_MAX && !rn_op_is_source(op))
            op->segment = latest[i];
        op->segment -= is_misplaced(op, varying[i]);
        for (rn_input_cursor in = rn_op_inputs(op); rn_input_next(&in);) {
            int input = producer_of(program, op, in.index);
            int before = op->segment - rn_must_have_run(&program->ops.items[input], in.param);
            latest[input] = RN_MIN(latest[input], before);
        }
    }
}

rn_status rn_program_separate(rn_program *program) {
    bool *varying = RN_NEW(&program->arena, bool, program->ops.count);
    int *latest = RN_NEW(&program->arena, int, program->ops.count);
    if (!varying || !latest)
        return RN_OUT_OF_MEMORY;
    run_early(program, varying);
    run_late(program, varying, latest);
    return RN_OK;
}
