/* Saves a graph as a source file and a file of weights. The weights never replace an existing file,
 * which other source may read. So the save is atomic: nothing changes until the source is renamed
 * into place. */
#include "formats/export/save.h"

#include "base/platform/file.h"
#include "base/platform/float_mode.h"
#include "formats/export/export.h"
#include "graph/prune.h"

enum { MAX_TRIES = 1000 };

typedef enum file_state { NO_FILE, SAME_BYTES, OTHER_FILE } file_state;

static file_state compare_file(const char *path, const rn_safetensors_layout *layout) {
    rn_blob *blob = NULL;
    rn_status status = rn_blob_read(path, &blob);
    if (status)
        return status == RN_NOT_FOUND ? NO_FILE : OTHER_FILE;
    size_t at = 0, parts = 0;
    for (; parts < layout->parts.count; parts++) {
        rn_bytes part = layout->parts.items[parts];
        if (part.size > blob->size - at ||
            (part.size && memcmp(blob->bytes + at, part.data, part.size) != 0))
            break;
        at += part.size;
    }
    bool is_same = parts == layout->parts.count && at == blob->size;
    rn_blob_release(blob);
    return is_same ? SAME_BYTES : OTHER_FILE;
}

/* Chooses model.safetensors, or else model-2.safetensors and so on. `out_path` stays NULL if one of
 * them already holds these weights. */
static rn_status name_weights(rn_export *e, const char *path, const rn_safetensors_layout *layout,
                              const char **out_path) {
    const char *name = rn_path_file_name(path), *dot = strrchr(name, '.');
    if (!rn_is_printable(name))
        return rn_fail(RN_INVALID_ARGUMENT, "%s: the name has a character that source cannot hold",
                       path);
    int stem = (int)((dot && dot != name ? dot : name + strlen(name)) - path);
    for (int n = 1; n <= MAX_TRIES; n++) {
        const char *tried = rn_arena_printf(&e->arena, "%.*s%s.safetensors", stem, path,
                                            n > 1 ? rn_label_printf("-%d", n).text : "");
        if (!tried)
            return RN_OUT_OF_MEMORY;
        file_state found = strcmp(tried, path) ? compare_file(tried, layout) : OTHER_FILE;
        if (found == OTHER_FILE)
            continue;
        e->weights_file = rn_path_file_name(tried);
        if (found == NO_FILE)
            *out_path = tried;
        return RN_OK;
    }
    return rn_fail(RN_IO_ERROR, "cannot write the weights of %s: %s", path,
                   "no name beside it is free");
}

static rn_status save(rn_export *e, const char *path, rn_safetensors_layout *layout) {
    RN_TRY(rn_export_outline(e));
    const char *new_weights = NULL;
    if (e->keys.count) {
        RN_TRY(
            rn_safetensors_lay_out(layout, NULL, e->keys.items, e->weights.items, e->keys.count));
        RN_TRY(name_weights(e, path, layout, &new_weights));
    }
    RN_TRY(rn_export_write(e));
    if (new_weights)
        RN_TRY(rn_file_replace(new_weights, layout->parts.items, layout->parts.count));
    rn_status status = rn_file_replace(path, &(rn_bytes){e->text.chars, e->text.length}, 1);
    if (status && new_weights)
        rn_file_remove(new_weights);
    return status;
}

rn_status rn_export_save(const rn_graph *graph, const char *path) {
    rn_graph *pruned = NULL;
    RN_TRY(rn_graph_prune(graph, &(rn_prune_options){.keeps_names = true}, &pruned));
    rn_float_mode host;
    rn_float_mode_enter(&host);
    rn_export e;
    rn_safetensors_layout layout = {0};
    rn_status status = rn_export_start(&e, pruned);
    if (!status)
        status = save(&e, path, &layout);
    rn_safetensors_layout_release(&layout);
    rn_export_release(&e);
    rn_graph_free(pruned);
    return rn_float_mode_leave(&host, status);
}
