/* Partitioning a program into segments, at the values whose contents decide a shape, and at
 * actions. */
#include <stdlib.h>

#include "ops/table.h"
#include "runtime/program/program.h"

/* Every segment that wants a static value lowers the ops behind it again. Past this depth they are
 * lowered once, and the value is passed on like any other. */
enum { MAX_STATIC_DEPTH = 200 };

static rn_program_op *producer(const rn_program *program, int value) {
    return &program->ops.items[program->values.items[value].op];
}

/* Whether its value is in a slot before its segment runs. */
static bool is_in_slot(const rn_program_op *op) {
    return op->action || rn_op_is_source(op);
}

/* ---- Loop-invariant constants that are too large to fold ---- */

static int loops_around(const rn_node *node) {
    int count = 0;
    for (const rn_region *region = node->region; region; region = region->parent)
        count += region->owner->call.op == &rn_op_while_loop;
    return count;
}

static void mark_reads_by_loops(const rn_program *program, const rn_program_op *op) {
    int loops = loops_around(op->node);
    for (rn_input_cursor in = rn_op_inputs(op); loops && rn_input_next(&in);) {
        rn_program_op *input = producer(program, op->inputs[in.index]);
        input->is_read_by_loop |= !rn_param_needs_data(in.param) &&
                                  !(in.param->flags & RN_SHAPE_ONLY) &&
                                  loops_around(input->node) < loops;
    }
}

static uint64_t known_bytes(const rn_value *value) {
    return rn_shape_is_known(&value->shape) ? rn_shape_size(value->dtype, &value->shape) : 0;
}

/* A vector of integers whose length is not known at load is taken for a list of sizes. */
static bool may_outgrow_inputs(const rn_program_op *op) {
    const rn_value *result = &op->node->results->value;
    if (!rn_shape_is_known(&result->shape))
        return result->shape.rank > 1 || rn_dtype_in(result->dtype, RN_FLOATS);
    uint64_t read = 0;
    for (rn_input_cursor in = rn_op_inputs(op); rn_input_next(&in);)
        read += known_bytes(&in.port->value);
    return op->node->kind == RN_NODE_OP && !rn_is_worth_folding(read, known_bytes(result));
}

/* ---- When each op runs ---- */

static void assign_computed(const rn_program *program, rn_program_op *op) {
    bool draws = op->node->kind == RN_NODE_OP && op->node->call.op->flags & RN_DRAWS;
    op->is_static = !is_in_slot(op) && !draws && !op->updates;
    op->may_not_fold = may_outgrow_inputs(op);
    for (rn_input_cursor in = rn_op_inputs(op); rn_input_next(&in);) {
        const rn_program_op *input = producer(program, op->inputs[in.index]);
        op->segment = RN_MAX(op->segment, input->segment + rn_must_have_run(input, in.param));
        if (in.param->flags & RN_SHAPE_ONLY)
            continue;
        op->is_static &= input->is_static;
        op->may_not_fold |= input->may_not_fold;
        op->depth = RN_MAX(op->depth, input->depth + 1);
    }
    op->is_static &= op->depth <= MAX_STATIC_DEPTH && !(op->is_read_by_loop && op->may_not_fold);
}

static void assign_action(const rn_program *program, rn_program_op *op) {
    for (int i = 0; i < op->action->count; i++) {
        const rn_program_op *input = producer(program, op->inputs[i]);
        op->segment = RN_MAX(op->segment, input->segment + !is_in_slot(input));
    }
}

/* Each op runs as early as it can, but none is moved across a jump or a label. Nor is an action
 * moved ahead of a check, whose message should come before the failure that it predicts. */
static void assign_segments(rn_program *program) {
    int first_open = 0, last_check = 0;
    for (size_t i = 0; i < program->ops.count; i++) {
        rn_program_op *op = &program->ops.items[i];
        if (op->action && op->action->kind != RN_ACTION_HOST_OP)
            first_open = program->segment_count;
        op->listed_in = RN_NO_INDEX;
        op->segment = op->action ? RN_MAX(first_open, last_check) : first_open;
        if (op->action)
            assign_action(program, op);
        else
            assign_computed(program, op);
        const rn_op_def *def = op->node->call.op;
        if (op->action &&
            (def == &rn_op_assert || def == &rn_op_check_numerics || def == &rn_op_print))
            last_check = op->segment;
        program->segment_count = RN_MAX(program->segment_count, op->segment + 1);
    }
}

/* ---- What is better computed on the host ---- */

static void mark_deciding(rn_program *program, int value) {
    rn_program_op *op = producer(program, value);
    if (op->action)
        program->slots.items[program->values.items[value].slot].decides_shape = true;
    else
        op->decides_shape = true;
}

static void mark_shape_arithmetic(rn_program *program) {
    for (size_t i = program->ops.count; i-- > 0;) {
        const rn_program_op *op = &program->ops.items[i];
        for (rn_input_cursor in = rn_op_inputs(op); rn_input_next(&in);) {
            /* The counters that a predicate depends on belong on the host, but not a whole model
             * that it depends on. */
            bool is_model = program->has_actions && rn_dtype_in(in.port->value.dtype, RN_FLOATS);
            if (rn_param_needs_data(in.param) ||
                (op->decides_shape && !is_model && !(in.param->flags & RN_SHAPE_ONLY)))
                mark_deciding(program, op->inputs[in.index]);
        }
        const rn_action *jump = op->action && op->action->target ? op->action : NULL;
        for (int j = 0; jump && j < jump->count; j++)
            if (jump->kind == RN_ACTION_BRANCH || program->slots.items[jump->to + j].decides_shape)
                mark_deciding(program, op->inputs[j]);
    }
}

/* ---- Filling the segments ---- */

typedef struct partitioning {
    rn_program *program;
    int current;    /* the segment being filled */
    int *op_stamps; /* for each op, the last segment to take it, plus one */
    size_t *inputs; /* for each value, its place in the last segment that has it as an input */
} partitioning;

static rn_status add_output(rn_program *program, rn_segment_value output) {
    rn_program_value *value = &program->values.items[output.value];
    if (value->slot == RN_NO_INDEX)
        value->slot = output.slot;
    return RN_PUSH(program->segments[producer(program, output.value)->segment].outputs, output);
}

static rn_status give_slot(rn_program *program, int index) {
    const rn_program_value *value = &program->values.items[index];
    if (value->slot != RN_NO_INDEX)
        return RN_OK;
    RN_TRY(add_output(program, (rn_segment_value){index, (int)program->slots.count, false}));
    return RN_PUSH(program->slots, (rn_slot_info){.role = RN_SLOT_REFCOUNTED, .port = value->port});
}

static rn_status add_input(partitioning *c, int index, bool needs_data) {
    rn_program *program = c->program;
    rn_segment *segment = &program->segments[c->current];
    const rn_program_value *value = &program->values.items[index];
    size_t place = c->inputs[index];
    if (place < segment->inputs.count && segment->inputs.items[place].value == index) {
        segment->inputs.items[place].needs_data |= needs_data;
        return RN_OK;
    }
    RN_TRY(give_slot(program, index));
    c->inputs[index] = segment->inputs.count;
    return RN_PUSH(segment->inputs, (rn_segment_value){index, value->slot, needs_data});
}

/* Makes a value available in the current segment, by computing it there or as an input. */
static rn_status provide(partitioning *c, int value, bool needs_data) {
    int index = c->program->values.items[value].op;
    const rn_program_op *op = &c->program->ops.items[index];
    if (!op->is_static) {
        bool is_outside = is_in_slot(op) || op->segment < c->current;
        return is_outside ? add_input(c, value, needs_data) : RN_OK;
    }
    if (c->op_stamps[index] == c->current + 1)
        return RN_OK;
    c->op_stamps[index] = c->current + 1;
    return RN_PUSH(c->program->segments[c->current].ops, index);
}

static int compare_ints(const void *a, const void *b) {
    return (*(const int *)a > *(const int *)b) - (*(const int *)a < *(const int *)b);
}

int rn_segment_find(const rn_segment *segment, int op) {
    if (segment->first_copies)
        return op == RN_NO_INDEX ? RN_NO_INDEX : segment->first_copies[op];
    const int *found =
        bsearch(&op, segment->ops.items, segment->ops.count, sizeof op, compare_ints);
    return found ? (int)(found - segment->ops.items) : RN_NO_INDEX;
}

static rn_status fill_segment(partitioning *c) {
    rn_segment *segment = &c->program->segments[c->current];
    for (size_t i = 0; i < segment->outputs.count; i++)
        RN_TRY(provide(c, segment->outputs.items[i].value, false));
    for (size_t i = 0; i < segment->ops.count; i++) { /* the list grows as static ops join it */
        rn_program_op *op = &c->program->ops.items[segment->ops.items[i]];
        if (op->listed_in == RN_NO_INDEX)
            op->listed_in = c->current;
        for (rn_input_cursor in = rn_op_inputs(op); rn_input_next(&in);)
            RN_TRY(provide(c, op->inputs[in.index], rn_param_needs_data(in.param)));
    }
    if (segment->ops.count)
        qsort(segment->ops.items, segment->ops.count, sizeof(int), compare_ints);
    return RN_OK;
}

static rn_status connect_action(rn_program *program, const rn_program_op *op) {
    int *from = RN_NEW(&program->arena, int, op->action->count);
    if (!from)
        return RN_OUT_OF_MEMORY;
    for (int i = 0; i < op->action->count; i++) {
        RN_TRY(give_slot(program, op->inputs[i]));
        from[i] = program->values.items[op->inputs[i]].slot;
    }
    op->action->from = from;
    return RN_OK;
}

static rn_status cut(partitioning *c, const rn_segment_value *results, size_t result_count) {
    rn_program *program = c->program;
    for (size_t i = 0; i < program->ops.count; i++)
        mark_reads_by_loops(program, &program->ops.items[i]);
    assign_segments(program);
    program->segment_count = RN_MAX(program->segment_count, 1); /* even with nothing to fetch */
    if (program->changed_ops)
        RN_TRY(rn_program_separate(program));
    mark_shape_arithmetic(program);
    if (program->has_actions)
        mark_shape_arithmetic(program); /* again, for values that are carried round a loop */
    program->segments = RN_NEW(&program->arena, rn_segment, program->segment_count + 1);
    if (!program->segments)
        return RN_OUT_OF_MEMORY;
    for (size_t i = 0; i < result_count; i++)
        RN_TRY(add_output(program, results[i]));
    for (size_t i = 0; i < program->ops.count; i++) {
        const rn_program_op *op = &program->ops.items[i];
        if (op->action)
            RN_TRY(connect_action(program, op));
        else if (!op->is_static)
            RN_TRY(RN_PUSH(program->segments[op->segment].ops, (int)i));
    }
    for (; c->current < program->segment_count; c->current++)
        RN_TRY(fill_segment(c));
    if (program->changed_ops)
        RN_TRY(rn_program_find_duplicates(program));
    RN_TRY(rn_program_find_last_uses(program));
    RN_TRY(rn_program_link(program));
    return rn_program_add_unrolled(program, results, result_count);
}

rn_status rn_program_partition(rn_program *program, const rn_segment_value *results,
                               size_t result_count) {
    partitioning c = {program, 0, rn_zalloc_array(program->ops.count, sizeof(int)),
                      rn_zalloc_array(program->values.count, sizeof(size_t))};
    rn_status status =
        c.op_stamps && c.inputs ? cut(&c, results, result_count) : rn_out_of_memory();
    rn_free(c.op_stamps);
    rn_free(c.inputs);
    return status;
}
