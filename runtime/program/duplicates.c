/* Finds the duplicate segments of a recut program, by value numbering. A duplicate has the same ops
 * as an earlier segment, its original, but on other slots. It can therefore borrow that one's plan.
 */
#include <string.h>

#include "runtime/program/program.h"

enum { MAX_COMPARED_CONSTANT = 256 }; /* in bytes; a larger one equals only itself */

static void add_text(rn_fingerprint *id, const char *text) {
    rn_fingerprint_add(id, text ? text : "", text ? strlen(text) + 1 : 0);
}

static void add_constant(rn_fingerprint *id, const rn_node *node) {
    const rn_value *value = &node->results->value;
    uint64_t bytes = rn_shape_bytes(value->dtype, &value->shape);
    if (bytes > MAX_COMPARED_CONSTANT) {
        rn_fingerprint_add_int(id, (int64_t)node->id);
        return;
    }
    rn_fingerprint_add_int(id, value->dtype);
    rn_fingerprint_add(id, value->shape.dims, (size_t)value->shape.rank * sizeof(int64_t));
    rn_fingerprint_add(id, value->data, (size_t)bytes);
}

static void add_call(rn_fingerprint *id, const rn_call *call) {
    const int64_t facts[] = {(int64_t)(uintptr_t)call->op, call->dtype, call->result_count};
    rn_fingerprint_add(id, facts, sizeof facts);
    for (int i = 0; call->op->params[i].name; i++) {
        const rn_arg *arg = &call->args[i];
        const int64_t fields[] = {arg->given, arg->is_list, arg->tensor_count};
        rn_fingerprint_add(id, fields, sizeof fields);
        if (arg->tensor_count)
            continue;
        rn_fingerprint_add_int(id, arg->integer);
        rn_fingerprint_add(id, &arg->real, sizeof arg->real);
        add_text(id, arg->string);
        if (arg->ints)
            rn_fingerprint_add(id, arg->ints, (size_t)arg->count * sizeof *arg->ints);
    }
}

/* Numbers the segment's values in `ids`, and gives a hash of how its outputs follow from its
 * inputs. `op_ids` gets the first result's number for each of its ops. */
static rn_fingerprint number_segment(const rn_program *program, const rn_segment *segment,
                                     rn_fingerprint *ids, rn_fingerprint *op_ids) {
    rn_fingerprint whole = {0};
    for (size_t i = 0; i < segment->inputs.count; i++) {
        const rn_segment_value *input = &segment->inputs.items[i];
        const int64_t facts[] = {program->values.items[input->value].port->value.dtype,
                                 input->needs_data};
        rn_fingerprint_add(&whole, facts, sizeof facts);
        ids[input->value] = whole;
    }
    for (size_t i = 0; i < segment->ops.count; i++) {
        const rn_program_op *op = &program->ops.items[segment->ops.items[i]];
        if (rn_op_is_source(op))
            continue;
        rn_fingerprint id = {op->node->kind, (uint64_t)(op->colocated + 1)};
        add_text(&id, op->node->request->text);
        if (op->node->kind == RN_NODE_CONSTANT)
            add_constant(&id, op->node);
        else
            add_call(&id, &op->node->call);
        for (rn_input_cursor in = rn_op_inputs(op); rn_input_next(&in);)
            rn_fingerprint_add(&id, &ids[op->inputs[in.index]], sizeof id);
        op_ids[i] = id;
        for (int j = 0; j < op->node->result_count; j++) {
            rn_fingerprint_add_int(&id, j);
            ids[op->first_result + j] = id;
        }
    }
    for (size_t i = 0; i < segment->outputs.count; i++) {
        const rn_segment_value *output = &segment->outputs.items[i];
        rn_fingerprint_add(&whole, &ids[output->value], sizeof whole);
        rn_fingerprint_add_int(&whole, program->slots.items[output->slot].role);
    }
    return whole;
}

typedef struct numbered_segment {
    rn_fingerprint id, *op_ids;
} numbered_segment;

typedef struct duplicate_search {
    rn_arena arena;
    rn_map segments, nodes; /* by their numbers; the nodes are one segment's */
} duplicate_search;

static rn_status match_nodes(rn_program *program, duplicate_search *search, rn_segment *segment,
                             const numbered_segment *own, const numbered_segment *original) {
    size_t count = segment->original->ops.count;
    segment->counterparts = RN_NEW(&program->arena, const rn_node *, count);
    if (!segment->counterparts)
        return RN_OUT_OF_MEMORY;
    for (size_t i = segment->ops.count; i-- > 0;)
        RN_TRY(rn_map_put(&search->nodes, &own->op_ids[i], sizeof own->id,
                          (void *)program->ops.items[segment->ops.items[i]].node));
    for (size_t i = 0; i < count; i++)
        segment->counterparts[i] = rn_map_get(&search->nodes, &original->op_ids[i], sizeof own->id);
    rn_map_release(&search->nodes);
    return RN_OK;
}

static rn_status find_duplicates(rn_program *program, duplicate_search *search) {
    rn_fingerprint *ids = RN_NEW(&search->arena, rn_fingerprint, program->values.count);
    numbered_segment *all = RN_NEW(&search->arena, numbered_segment, program->segment_count);
    if (!ids || !all)
        return RN_OUT_OF_MEMORY;
    for (int i = 1; i < program->segment_count; i += 2) {
        rn_segment *segment = &program->segments[i];
        all[i].op_ids = RN_NEW(&search->arena, rn_fingerprint, segment->ops.count);
        if (!all[i].op_ids)
            return RN_OUT_OF_MEMORY;
        all[i].id = number_segment(program, segment, ids, all[i].op_ids);
        const numbered_segment *first = rn_map_get(&search->segments, &all[i].id, sizeof *ids);
        if (!first) {
            RN_TRY(rn_map_put(&search->segments, &all[i].id, sizeof *ids, &all[i]));
            continue;
        }
        segment->original = &program->segments[first - all];
        RN_TRY(match_nodes(program, search, segment, &all[i], first));
    }
    return RN_OK;
}

rn_status rn_program_find_duplicates(rn_program *program) {
    duplicate_search search = {0};
    rn_status status = find_duplicates(program, &search);
    rn_map_release(&search.segments);
    rn_map_release(&search.nodes);
    rn_arena_release(&search.arena);
    return status;
}
