/* Reading a checkpoint or a file of weights: checking it, fitting it to the graph, and only then
 * changing the session. */
#include <inttypes.h>
#include <string.h>

#include "base/crc32.h"
#include "runtime/session.h"
#include "runtime/state/checkpoint.h"
#include "runtime/state/state_copy.h"
#include "tensor/files/format.h"
#include "tensor/files/tensor_file.h"

/* What an error message has room for, beside the path and the words around the list. */
enum { LONGEST_LIST = RN_MESSAGE_SIZE * 3 / 4 };

typedef struct restoring {
    rn_resources *resources;
    const char *path;
    bool weights_only;

    rn_tensor_file *file;
    const rn_contents *contents;
    rn_arena arena;
    rn_map variables;      /* the graph's, by name */
    rn_map file_optimizer; /* the names of the file's tensors that are an optimiser's */
    bool is_checkpoint, graph_has_optimizer, takes_optimizer;

    rn_text differences;
    size_t difference_count;
    size_t shown_count, shown_length; /* of those that the message has room for */
    rn_state_copy copy;
} restoring;

static void *look_up(const rn_map *map, const char *name) {
    return rn_map_get(map, name, strlen(name));
}

/* The value of the key made of `key` and `name`, or NULL. */
static rn_status read_entry(restoring *r, const char *key, const char *name, const char **out) {
    const char *whole_key = rn_arena_printf(&r->arena, "%s%s", key, name);
    if (!whole_key)
        return RN_OUT_OF_MEMORY;
    *out = look_up(&r->contents->metadata, whole_key);
    return RN_OK;
}

static rn_status parse_number(const char *text, const char *key, uint64_t *out) {
    if (text && rn_parse_unsigned(text, strlen(text), out))
        return RN_OK;
    return rn_fail(RN_BAD_FILE, "the checkpoint is damaged: it has no number for %s", key);
}

static rn_status read_number(const restoring *r, const char *key, uint64_t *out) {
    return parse_number(look_up(&r->contents->metadata, key), key, out);
}

/* Any one key will do, so that damage to another cannot pass a checkpoint off as plain weights. */
static bool has_checkpoint_key(const rn_map *metadata) {
    return look_up(metadata, RN_KEY_CHECKSUM) || look_up(metadata, RN_KEY_VERSION) ||
           look_up(metadata, RN_KEY_SEED);
}

static bool matches_checksum(const rn_blob *blob) {
    size_t after = RN_CHECKSUM_IN_FILE + RN_CHECKSUM_DIGITS;
    if (blob->size < after)
        return false;
    const rn_bytes parts[] = {{blob->bytes, RN_CHECKSUM_IN_FILE},
                              {RN_BLANK_CHECKSUM, RN_CHECKSUM_DIGITS},
                              {blob->bytes + after, blob->size - after}};
    rn_label digits = rn_label_printf("%08" PRIx32, rn_crc32(parts, RN_COUNT(parts)));
    return memcmp(blob->bytes + RN_CHECKSUM_IN_FILE, digits.text, RN_CHECKSUM_DIGITS) == 0;
}

/* The version comes first, since a later one may have another kind of checksum. */
static rn_status check_file(restoring *r) {
    const rn_blob *blob = rn_tensor_file_blob(r->file);
    if (rn_npy_matches(blob->bytes, blob->size))
        return rn_fail(RN_BAD_FILE, "a .npy file has no names, so it cannot hold variables");
    r->is_checkpoint = has_checkpoint_key(&r->contents->metadata);
    if (!r->is_checkpoint)
        return RN_OK;
    uint64_t version;
    RN_TRY(read_number(r, RN_KEY_VERSION, &version));
    if (version > RN_CHECKPOINT_VERSION)
        return rn_fail(RN_UNSUPPORTED,
                       "the checkpoint has format version %" PRIu64
                       ", and runnel %s reads up to version %d; it needs a newer runnel",
                       version, RN_VERSION, RN_CHECKPOINT_VERSION);
    if (matches_checksum(blob))
        return RN_OK;
    return rn_fail(RN_BAD_FILE, "the checkpoint is damaged, or was changed after it was saved: its "
                                "checksum does not match");
}

/* An optimiser's state is taken whole if both sides have one, and otherwise not at all. */
static rn_status find_optimizers(restoring *r) {
    const rn_snapshot *graph = &r->resources->graph;
    for (size_t i = 0; i < graph->node_count; i++) {
        const rn_node *node = graph->nodes[i];
        if (node->kind != RN_NODE_VARIABLE)
            continue;
        RN_TRY(rn_map_put(&r->variables, node->name, strlen(node->name), (void *)node));
        r->graph_has_optimizer |= node->is_optimizer_state;
    }
    for (size_t i = 0; i < r->contents->tensors.count; i++) {
        const char *name = r->contents->tensors.items[i].name, *mark;
        const rn_node *node = look_up(&r->variables, name);
        RN_TRY(read_entry(r, RN_KEY_OPTIMIZER, name, &mark));
        if (mark || (node && node->is_optimizer_state))
            RN_TRY(rn_map_put(&r->file_optimizer, name, strlen(name), r));
    }
    r->takes_optimizer = !r->weights_only && r->graph_has_optimizer && r->file_optimizer.count;
    return RN_OK;
}

static void add_difference(restoring *r, const char *name, const char *in_graph,
                           const char *in_file) {
    rn_text_printf(&r->differences, "\n  '%s' is %s in the graph, and %s in the file", name,
                   in_graph, in_file);
    r->difference_count++;
    if (r->differences.length > LONGEST_LIST)
        return;
    r->shown_count = r->difference_count;
    r->shown_length = r->differences.length;
}

static rn_label stored_type(const rn_stored_tensor *stored) {
    if (!stored)
        return rn_label_printf("missing");
    if (!stored->foreign_dtype)
        return rn_type_label(stored->dtype, &stored->shape, NULL);
    return rn_label_printf("%s%s", stored->foreign_dtype, rn_shape_label(&stored->shape).text);
}

/* Weights are often handed out in f16 or bf16, which the wider floats hold exactly. */
static bool may_widen(const restoring *r, rn_dtype from, rn_dtype to) {
    bool resumes = r->is_checkpoint && !r->weights_only;
    return !resumes && (from == RN_F16 || from == RN_BF16) && (to == RN_F32 || to == RN_F64);
}

static rn_status take_value(restoring *r, const char *name, rn_dtype dtype, rn_tensor **out) {
    RN_TRY(rn_tensor_file_get(r->file, name, out));
    rn_tensor *stored = *out;
    if (rn_tensor_dtype(stored) == dtype)
        return RN_OK;
    rn_status status = rn_tensor_convert(stored, dtype, out);
    rn_tensor_free(stored);
    return status;
}

static rn_status fit_variable(restoring *r, const rn_node *node) {
    if (node->is_optimizer_state && !r->takes_optimizer)
        return RN_OK;
    const rn_value *value = &node->results[0].value;
    const rn_stored_tensor *stored = look_up(&r->contents->by_name, node->name);
    if (stored && rn_shape_equal(&stored->shape, &value->shape) &&
        (stored->dtype == value->dtype || may_widen(r, stored->dtype, value->dtype)))
        return take_value(r, node->name, value->dtype, &r->copy.values[node->id]);
    add_difference(r, node->name, rn_type_label(value->dtype, &value->shape, NULL).text,
                   stored_type(stored).text);
    return RN_OK;
}

static void check_tensor_is_wanted(restoring *r, const rn_stored_tensor *stored) {
    if (look_up(&r->variables, stored->name))
        return;
    if (!r->takes_optimizer && look_up(&r->file_optimizer, stored->name))
        return;
    bool is_named = look_up(&r->resources->graph.names, stored->name) != NULL;
    add_difference(r, stored->name, is_named ? "not a variable" : "missing",
                   stored_type(stored).text);
}

/* A list too long for a message goes on in the log. */
static rn_status refuse_misfit(const restoring *r) {
    const char *list = r->differences.chars;
    for (const char *line = list + r->shown_length; *line;) {
        size_t length = 1 + strcspn(line + 1, "\n");
        rn_log(&r->resources->devices->options->devices.logger, RN_LOG_WARNING, "%s:%.*s", r->path,
               (int)length - 2, line + 2);
        line += length;
    }
    size_t more = r->difference_count - r->shown_count;
    return rn_fail(RN_INVALID_ARGUMENT, "it does not fit the graph, so nothing was restored:%.*s%s",
                   (int)r->shown_length, list,
                   more ? rn_label_printf("\n  and %zu more, in the log", more).text : "");
}

static rn_status fit(restoring *r) {
    const rn_snapshot *graph = &r->resources->graph;
    RN_TRY(find_optimizers(r));
    for (size_t i = 0; i < graph->node_count; i++)
        if (graph->nodes[i]->kind == RN_NODE_VARIABLE)
            RN_TRY(fit_variable(r, graph->nodes[i]));
    for (size_t i = 0; i < r->contents->tensors.count; i++)
        check_tensor_is_wanted(r, &r->contents->tensors.items[i]);
    RN_TRY(rn_text_status(&r->differences));
    return r->difference_count ? refuse_misfit(r) : RN_OK;
}

/* A stream that the file does not name has drawn nothing. */
static rn_status read_streams(restoring *r) {
    const rn_snapshot *graph = &r->resources->graph;
    r->copy.has_streams = true;
    RN_TRY(read_number(r, RN_KEY_SEED, &r->copy.seed));
    for (size_t i = 0; i < graph->node_count; i++) {
        const rn_node *node = graph->nodes[i];
        const char *drawn;
        if (node->kind != RN_NODE_OP || !(node->call.op->flags & RN_DRAWS))
            continue;
        RN_TRY(read_entry(r, RN_KEY_STREAM, node->name, &drawn));
        if (drawn)
            RN_TRY(parse_number(drawn, node->name, &r->copy.drawn[i]));
    }
    return RN_OK;
}

/* It lives as long as the session. Restoring one file again and again keeps it once. */
static rn_status keep_position(const restoring *r, const char **out) {
    rn_resources *resources = r->resources;
    const char *position = look_up(&r->contents->metadata, RN_KEY_POSITION);
    if (!position)
        position = "";
    rn_mutex_lock(&resources->lock);
    if (!resources->state.position || strcmp(resources->state.position, position) != 0)
        resources->state.position = rn_arena_printf(&resources->text_arena, "%s", position);
    *out = resources->state.position;
    rn_mutex_unlock(&resources->lock);
    return *out ? RN_OK : RN_OUT_OF_MEMORY;
}

static rn_status restore_file(restoring *r, const char **out_position) {
    r->contents = rn_tensor_file_contents(r->file);
    RN_TRY(check_file(r));
    RN_TRY(fit(r));
    if (r->is_checkpoint && !r->weights_only)
        RN_TRY(read_streams(r));
    if (r->is_checkpoint && out_position)
        RN_TRY(keep_position(r, out_position));
    RN_TRY(rn_state_copy_apply(&r->copy));
    if (r->graph_has_optimizer && !r->takes_optimizer && !r->weights_only)
        rn_log(&r->resources->devices->options->devices.logger, RN_LOG_INFO,
               "%s holds no optimiser's state, so that is left as it was", r->path);
    return RN_OK;
}

static rn_status restore(rn_session *session, restoring *r, const char **out_position) {
    r->resources = &session->resources;
    RN_TRY(rn_tensor_file_open(r->path, &r->file));
    rn_status status = rn_state_copy_init(&r->copy, session);
    if (!status)
        status = restore_file(r, out_position);
    rn_state_copy_release(&r->copy);
    rn_text_release(&r->differences);
    rn_map_release(&r->file_optimizer);
    rn_map_release(&r->variables);
    rn_arena_release(&r->arena);
    rn_tensor_file_close(r->file);
    if (status && out_position)
        *out_position = NULL;
    return rn_annotate(status, "%s", r->path);
}

rn_status rn_session_restore(rn_session *session, const char *path, const char **position) {
    if (position)
        *position = NULL;
    RN_REQUIRE(session);
    RN_REQUIRE(path);
    return restore(session, &(restoring){.path = path, .weights_only = false}, position);
}

rn_status rn_session_restore_weights(rn_session *session, const char *path) {
    RN_REQUIRE(session);
    RN_REQUIRE(path);
    return restore(session, &(restoring){.path = path, .weights_only = true}, NULL);
}
