/* Writing a checkpoint. */
#include <inttypes.h>
#include <string.h>

#include "base/crc32.h"
#include "runtime/session.h"
#include "runtime/state/checkpoint.h"
#include "runtime/state/state_copy.h"
#include "tensor/files/format.h"
#include "tensor/files/header.h"

typedef struct saving {
    rn_state_copy copy;
    rn_arena arena;
    rn_text metadata; /* the members of a JSON object */
    RN_LIST(const char *) names;
    RN_LIST(const rn_tensor *) tensors;
    rn_safetensors_layout file;
} saving;

static rn_status add_entry(saving *s, const char *key, const char *name, const char *value) {
    const char *whole_key = rn_arena_printf(&s->arena, "%s%s", key, name);
    if (!whole_key)
        return RN_OUT_OF_MEMORY;
    if (s->metadata.length)
        rn_text_append(&s->metadata, ",", 1);
    RN_TRY(rn_header_append_json_string(&s->metadata, whole_key));
    rn_text_append(&s->metadata, ":", 1);
    return rn_header_append_json_string(&s->metadata, value);
}

static rn_status add_number(saving *s, const char *key, const char *name, uint64_t number) {
    return add_entry(s, key, name, rn_label_printf("%" PRIu64, number).text);
}

static rn_status add_node(saving *s, const rn_node *node) {
    uint64_t drawn = s->copy.drawn[node->id];
    if (drawn)
        return add_number(s, RN_KEY_STREAM, node->name, drawn);
    if (node->kind != RN_NODE_VARIABLE)
        return RN_OK;
    if (node->is_optimizer_state)
        RN_TRY(add_entry(s, RN_KEY_OPTIMIZER, node->name, ""));
    RN_TRY(RN_PUSH(s->names, node->name));
    return RN_PUSH(s->tensors, s->copy.values[node->id]);
}

static rn_status compose(saving *s, rn_session *session, const char *position) {
    const rn_resources *resources = &session->resources;
    RN_TRY(rn_state_copy_init(&s->copy, session));
    RN_TRY(rn_state_copy_take(&s->copy));
    RN_TRY(add_entry(s, RN_KEY_CHECKSUM, "", RN_BLANK_CHECKSUM));
    RN_TRY(add_number(s, RN_KEY_VERSION, "", RN_CHECKPOINT_VERSION));
    RN_TRY(add_number(s, RN_KEY_SEED, "", s->copy.seed));
    RN_TRY(add_entry(s, RN_KEY_POSITION, "", position));
    for (size_t i = 0; i < resources->graph.node_count; i++)
        RN_TRY(add_node(s, resources->graph.nodes[i]));
    RN_TRY(rn_text_status(&s->metadata));
    RN_TRY(rn_safetensors_lay_out(&s->file, s->metadata.chars, s->names.items, s->tensors.items,
                                  s->tensors.count));
    uint32_t checksum = rn_crc32(s->file.parts.items, s->file.parts.count);
    memcpy(s->file.header.chars + RN_CHECKSUM_IN_HEADER,
           rn_label_printf("%08" PRIx32, checksum).text, RN_CHECKSUM_DIGITS);
    return RN_OK;
}

rn_status rn_session_save(rn_session *session, const char *path, const char *position) {
    RN_REQUIRE(session);
    RN_REQUIRE(path);
    RN_TRY(rn_model_files_protect(session->resources.graph.model_files, path));
    saving s = {0};
    rn_status status = compose(&s, session, position ? position : "");
    if (status)
        rn_prefix_error("saving %s", path);
    else
        status = rn_file_replace(path, s.file.parts.items, s.file.parts.count);
    rn_safetensors_layout_release(&s.file);
    rn_free(s.tensors.items);
    rn_free(s.names.items);
    rn_text_release(&s.metadata);
    rn_arena_release(&s.arena);
    rn_state_copy_release(&s.copy);
    return status;
}
