/* A graph's metadata, as a list in the file's order with a hash map over it. */
#include "graph/metadata.h"

#include <string.h>

static char *copy_with_nul(rn_arena *arena, rn_bytes bytes) {
    char *copy = RN_NEW(arena, char, bytes.size + 1);
    return copy && bytes.size ? memcpy(copy, bytes.data, bytes.size) : copy;
}

rn_status rn_graph_add_metadata(rn_graph *graph, rn_bytes key, rn_bytes value) {
    const char *name = copy_with_nul(&graph->arena, key);
    const char *bytes = copy_with_nul(&graph->arena, value);
    if (!name || !bytes)
        return RN_OUT_OF_MEMORY;
    rn_metadata_info *entry = rn_map_get(&graph->metadata_by_key, name, strlen(name));
    if (!entry) {
        entry = RN_NEW(&graph->arena, rn_metadata_info, 1);
        if (!entry)
            return RN_OUT_OF_MEMORY;
        RN_TRY(RN_PUSH(graph->metadata, entry));
    }
    *entry = (rn_metadata_info){name, bytes, value.size};
    return rn_map_put(&graph->metadata_by_key, name, strlen(name), entry);
}

rn_status rn_graph_add_metadata_text(rn_graph *graph, const char *key, const char *value) {
    return rn_graph_add_metadata(graph, (rn_bytes){key, strlen(key)},
                                 (rn_bytes){value, strlen(value)});
}

rn_status rn_graph_inherit_metadata(rn_graph *copy, const rn_graph *original) {
    for (size_t i = 0; i < original->metadata.count; i++) {
        const rn_metadata_info *entry = original->metadata.items[i];
        RN_TRY(rn_graph_add_metadata(copy, (rn_bytes){entry->key, strlen(entry->key)},
                                     (rn_bytes){entry->value, entry->size}));
    }
    return RN_OK;
}

const char *rn_graph_metadata(const rn_graph *graph, const char *key) {
    const rn_metadata_info *entry =
        graph && key ? rn_map_get(&graph->metadata_by_key, key, strlen(key)) : NULL;
    return entry ? entry->value : NULL;
}

const rn_metadata_info *rn_graph_metadata_at(const rn_graph *graph, size_t index) {
    return graph && index < graph->metadata.count ? graph->metadata.items[index] : NULL;
}

const rn_imported_info *rn_graph_imported(const rn_graph *graph, size_t index) {
    return graph && index < graph->imported_count ? &graph->imported[index] : NULL;
}
