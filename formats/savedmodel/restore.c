/* Finds each variable's key in the bundle by reading the restore op, without running it.
 *
 * Behind that op are assignments whose value is an output of a RestoreV2, which has the keys as a
 * constant. TensorFlow 2 has them in a function, so arguments are followed back to the caller. A
 * model that was loaded and saved again makes its tables in functions, so calls are entered too. */
#include <string.h>

#include "formats/savedmodel/model.h"

enum { SAVE_TENSOR = 2, RESTORE_OP = 3 }; /* the fields of a SaverDef */
enum { STRINGS = 8 };                     /* of a TensorProto */
enum { KEYS = 1, SLICES = 2 };            /* the inputs of a RestoreV2 */

/* The main graph, or a call of a function. */
typedef struct frame {
    const rn_tf_node *call;
    const struct frame *caller;
    int depth;
} frame;

typedef struct follower {
    rn_tf_importer *importer;
    const rn_tf_node *reader; /* the RestoreV2 that was met last, and its tensors */
    const frame *reader_frame;
    RN_LIST(rn_tf_saved) tensors;
    size_t write_count;
} follower;

static bool is_call(const rn_tf_node *node) {
    return node->callee || rn_tf_is_built_by(node, rn_tf_build_call);
}

/* Moves `*in` to a new frame for the call. */
static rn_status enter(rn_tf_file *file, const frame **in, const rn_tf_node *call,
                       const rn_tf_body **out) {
    rn_tf_body *function = call->callee;
    if (!function)
        function = rn_tf_function(file, rn_tf_own_field(call, "f", RN_TF_FUNCTION));
    if (function)
        RN_TRY(rn_tf_parse_body(file, function));
    if (!function || function->argument_count != (size_t)call->data_count ||
        (*in)->depth == RN_TF_MAX_DEPTH)
        return rn_fail(RN_BAD_FILE, "the saver's call '%.200s' fits no function", call->name);
    RN_TRY(rn_tf_charge_work(file, 1 + function->node_count));
    *out = function;
    *in = rn_arena_copy(&file->arena, &(frame){call, *in, (*in)->depth + 1}, 1, sizeof(frame));
    return *in ? RN_OK : RN_OUT_OF_MEMORY;
}

/* Moves the edge back to where its tensor is made, and `*in` to the frame that has it. */
static rn_status trace(rn_tf_file *file, const frame **in, rn_tf_edge *edge) {
    for (;;) {
        *edge = rn_tf_origin(*edge);
        if ((*in)->call && edge->node->kind == RN_TF_ARGUMENT) {
            *edge = (*in)->call->inputs[edge->node->index];
            *in = (*in)->caller;
            continue;
        }
        if (!is_call(edge->node))
            return RN_OK;
        const rn_tf_body *function = NULL;
        RN_TRY(enter(file, in, edge->node, &function));
        if (edge->port >= function->returning->data_count)
            return rn_fail(RN_BAD_FILE, "the saver reads a result that '%.200s' lacks",
                           function->name);
        *edge = function->returning->inputs[edge->port];
    }
}

/* As in any constant, the last string is repeated to fill the shape. */
static const char *next_string(rn_arena *arena, rn_message *tensor, const char *last) {
    rn_field field;
    if (!rn_message_seek(tensor, STRINGS, &field))
        return last;
    return rn_message_text(arena, rn_field_body(&field));
}

static rn_status list_tensors(follower *f, const frame *in, const rn_tf_node *reader) {
    rn_tf_file *file = &f->importer->file;
    rn_message lists[2];
    for (int i = 0; i < 2; i++) {
        const frame *own = in;
        rn_tf_edge constant = reader->inputs[KEYS + i];
        RN_TRY(trace(file, &own, &constant));
        lists[i] = rn_tf_own_field(constant.node, "value", RN_TF_TENSOR);
    }
    size_t count = RN_MAX(rn_message_count(lists[0], STRINGS), (size_t)reader->used_ports);
    RN_TRY(rn_tf_charge_work(file, count + rn_message_size(lists[0]) / 256));
    f->reader = reader;
    f->reader_frame = in;
    f->tensors.count = 0;
    for (rn_tf_saved saved = {"", ""}; f->tensors.count < count;) {
        saved.key = next_string(&file->arena, &lists[0], saved.key);
        saved.slice = next_string(&file->arena, &lists[1], saved.slice);
        if (!saved.key || !saved.slice)
            return RN_OUT_OF_MEMORY;
        RN_TRY(RN_PUSH(f->tensors, saved));
    }
    return RN_OK;
}

/* Leaves `out` alone unless the edge comes straight from the bundle. */
static rn_status find_saved(follower *f, const frame *in, rn_tf_edge edge, rn_tf_saved *out) {
    RN_TRY(trace(&f->importer->file, &in, &edge));
    if (strcmp(edge.node->op, "RestoreV2") != 0 || edge.node->data_count <= SLICES)
        return RN_OK;
    if (edge.node != f->reader || in != f->reader_frame)
        RN_TRY(list_tensors(f, in, edge.node));
    if (f->tensors.items && (size_t)edge.port < f->tensors.count &&
        *f->tensors.items[edge.port].key)
        *out = f->tensors.items[edge.port];
    return RN_OK;
}

/* The inputs after the handle are a variable's value, or a table's keys and values. */
static rn_status follow_write(follower *f, const frame *in, const rn_tf_node *node) {
    const frame *own = in;
    rn_tf_edge handle = node->inputs[0];
    f->write_count++;
    RN_TRY(trace(&f->importer->file, &own, &handle));
    if (!rn_tf_makes_resource(handle.node))
        return RN_OK;
    rn_tf_resource *resource = NULL;
    RN_TRY(rn_tf_find_resource(f->importer, handle.node, &resource));
    for (int part = 0; part < RN_MIN(node->data_count - 1, RN_TF_PARTS); part++) {
        RN_TRY(find_saved(f, in, node->inputs[1 + part], &resource->saved[part]));
        if (!resource->saved[part].key)
            resource->flaw = "its saved value is not read straight from a bundle: the checkpoint "
                             "is of version 1, or the saver computes it. Save the model again";
    }
    return RN_OK;
}

/* A call that writes nothing only makes a handle, which signatures need too. */
static rn_status follow(follower *f, const frame *in, rn_tf_nodes nodes) {
    for (size_t i = 0; i < nodes.count; i++) {
        rn_tf_node *node = nodes.items[i];
        size_t earlier = f->write_count;
        bool is_write = rn_tf_is_built_by(node, rn_tf_build_assign) ||
                        rn_tf_is_built_by(node, rn_tf_build_table_init);
        if (is_write && node->data_count) {
            RN_TRY(follow_write(f, in, node));
        } else if (is_call(node)) {
            const frame *inner = in;
            const rn_tf_body *function = NULL;
            RN_TRY(enter(&f->importer->file, &inner, node, &function));
            RN_TRY(follow(f, inner, function->sorted));
        }
        node->is_saver |= !in->call && f->write_count > earlier;
    }
    return RN_OK;
}

rn_status rn_saved_follow_restore(rn_saved_model *model) {
    rn_tf_file *file = &model->importer.file;
    rn_message saver = rn_message_body(model->meta_graph, RN_META_SAVER);
    rn_message name = rn_message_body(saver, RESTORE_OP);
    if (!rn_message_size(name))
        return RN_OK;
    rn_tf_edge restore, save;
    RN_TRY(rn_saved_find_edge(model, name, &restore));
    rn_status status = rn_saved_find_edge(model, rn_message_body(saver, SAVE_TENSOR), &save);
    if (status == RN_OUT_OF_MEMORY)
        return status;
    if (!status)
        save.node->is_saver = is_call(save.node);
    RN_TRY(rn_tf_select(file, &(rn_tf_edges){&restore, 1, 1}));
    follower f = {.importer = &model->importer};
    status = follow(&f, &(frame){0}, file->main.sorted);
    rn_free(f.tensors.items);
    return status;
}
