/* The files that a graph was read from: which it may read, and which no output may replace. */
#include "graph/files.h"

#include <string.h>

#include "base/deferred.h"
#include "base/platform/library.h"
#include "graph/graph.h"

/* ---- Recording ---- */

/* From this size a file is worth keeping open, once the model as a whole is large. */
enum { SMALLEST_HELD = 16 << 20, SMALLEST_LAZY = 1 << 20 };

static rn_status add_file(rn_graph *graph, const char *resolved, bool is_source) {
    rn_model_file *file = resolved ? RN_NEW(&graph->arena, rn_model_file, 1) : NULL;
    if (!file)
        return RN_OUT_OF_MEMORY;
    *file = (rn_model_file){graph->model_files, resolved, is_source};
    graph->model_files = file;
    return RN_OK;
}

/* A pipe may have no path to resolve. */
static rn_status note(rn_graph *graph, const char *path, bool is_source) {
    const char *resolved;
    RN_TRY(rn_path_resolve(&graph->arena, path, &resolved));
    return resolved ? add_file(graph, resolved, is_source) : RN_OK;
}

rn_status rn_graph_note_file(rn_graph *graph, const char *path) {
    return note(graph, path, false);
}

/* Some exporters give each weight a file of its own, so it is the total that counts. A process may
 * commonly have 1,024 files open, and a model takes at most a quarter of that. */
bool rn_graph_should_defer(rn_graph *graph, const char *path) {
    enum { MOST_HELD = 256 };
    rn_file_stamp stamp = {0};
    rn_file_stamp_of(path, &stamp);
    graph->file_bytes += stamp.size;
    bool is_large = graph->settings.weights ? stamp.size >= SMALLEST_LAZY
                                            : graph->file_bytes >= RN_SMALLEST_DEFERRED_FILE &&
                                                  stamp.size >= SMALLEST_HELD;
    if (!is_large || graph->held_files == MOST_HELD)
        return false;
    graph->held_files++;
    return true;
}

rn_status rn_graph_read_file(rn_graph *graph, const char *path, rn_blob **out) {
    *out = NULL;
    RN_TRY(rn_graph_note_file(graph, path));
    if (!rn_graph_should_defer(graph, path))
        return rn_blob_read(path, out);
    return graph->settings.weights ? rn_blob_hold(path, false, out)
                                   : rn_blob_read_and_hold(path, SMALLEST_HELD, out);
}

static bool has_extension(const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    return dot && rn_equal_ignoring_case(dot, extension);
}

rn_status rn_graph_note_model(rn_graph *graph, const char *path) {
    graph->path = rn_arena_printf(&graph->arena, "%s", path);
    graph->folder = rn_path_folder(&graph->arena, path);
    if (!graph->path || !graph->folder)
        return RN_OUT_OF_MEMORY;
    return note(graph, path, has_extension(path, ".rnl"));
}

rn_status rn_graph_inherit_files(rn_graph *copy, const rn_graph *original) {
    for (const rn_model_file *file = original->model_files; file; file = file->next)
        RN_TRY(add_file(copy, rn_arena_printf(&copy->arena, "%s", file->path), file->is_source));
    return RN_OK;
}

/* ---- Confining a model to its folder ---- */

/* Both paths must be resolved already. The folder may be NULL. */
static bool lies_in(const char *path, const char *folder) {
    size_t length = folder ? strlen(folder) : 0;
    if (!length || strncmp(path, folder, length) != 0)
        return false;
    return strchr(RN_PATH_SEPARATORS, path[length]) || strchr(RN_PATH_SEPARATORS, path[length - 1]);
}

/* If the model's path is a symbolic link, as in a download cache, its target's folder counts too. A
 * model that comes down a pipe has only `stand_in`, which may be NULL. */
static rn_status find_folders(const rn_graph *graph, rn_arena *arena, const char *stand_in,
                              const char *out[2]) {
    const char *target = NULL;
    out[0] = out[1] = NULL;
    if (!graph->path || !rn_path_is_file(graph->path))
        return stand_in ? rn_path_resolve(arena, stand_in, &out[0]) : RN_OK;
    RN_TRY(rn_path_resolve(arena, graph->path, &target));
    if (!target)
        return RN_OK;
    RN_TRY(rn_path_resolve(arena, *graph->folder ? graph->folder : ".", &out[0]));
    out[1] = rn_path_folder(arena, target);
    return out[1] ? RN_OK : RN_OUT_OF_MEMORY;
}

static rn_status resolve_inside(const rn_graph *graph, rn_arena *arena, const char *path,
                                const char *stand_in, const char **out) {
    const char *joined = rn_path_join(arena, graph->folder, path), *resolved, *folders[2];
    if (!joined)
        return RN_OUT_OF_MEMORY;
    RN_TRY(find_folders(graph, arena, stand_in, folders));
    RN_TRY(rn_path_resolve(arena, joined, &resolved));
    if (resolved && (lies_in(resolved, folders[0]) || lies_in(resolved, folders[1])) &&
        rn_path_is_file(resolved))
        *out = resolved;
    return RN_OK;
}

static rn_status find_inside(rn_graph *graph, const char *path, const char *stand_in,
                             const char **out) {
    *out = NULL;
    if (!graph->folder)
        return rn_fail(RN_UNSUPPORTED, "a graph that is decoded from memory reads no file");
    rn_arena arena = {0};
    rn_status status = resolve_inside(graph, &arena, path, stand_in, out);
    if (*out) {
        *out = rn_arena_printf(&graph->arena, "%s", *out);
        status = *out ? RN_OK : RN_OUT_OF_MEMORY;
    }
    rn_arena_release(&arena);
    return status;
}

rn_status rn_graph_find_inside(rn_graph *graph, const char *path, const char **out) {
    return find_inside(graph, path, NULL, out);
}

/* The error is the same whether or not a file outside exists, so that it gives nothing away. */
rn_status rn_graph_locate(rn_graph *graph, const char *path, const char **out) {
    if (graph->folder && (!graph->path || has_extension(graph->path, ".rnl"))) {
        *out = rn_path_join(&graph->arena, graph->folder, path);
        return *out ? RN_OK : RN_OUT_OF_MEMORY;
    }
    RN_TRY(find_inside(graph, path, ".", out));
    if (*out)
        return RN_OK;
    return rn_fail(RN_NOT_FOUND,
                   "'%.300s' is not a file in the model's folder, and source reads nothing outside "
                   "that unless its file is named .rnl",
                   path);
}

/* ---- Protecting ---- */

const rn_model_file *rn_model_files_find(const rn_model_file *files, const char *path) {
    rn_file_stamp wanted, stamp;
    if (!files || !rn_file_stamp_of(path, &wanted))
        return NULL;
    while (files && !(rn_file_stamp_of(files->path, &stamp) && rn_is_same_file(&stamp, &wanted)))
        files = files->next;
    return files;
}

rn_status rn_model_files_protect(const rn_model_file *files, const char *path) {
    if (!rn_model_files_find(files, path))
        return RN_OK;
    return rn_fail(RN_INVALID_ARGUMENT, "writing %s would overwrite a file that the model reads",
                   path);
}

/* It goes by the folder's entries, since any of them may be a link to a file of the model. */
rn_status rn_model_files_protect_from_dump(const rn_model_file *files, const char *folder) {
    if (!files || !folder)
        return RN_OK;
    rn_arena arena = {0};
    rn_names names = {0};
    rn_status status = rn_folder_names(&arena, folder, &names);
    for (size_t i = 0; !status && i < names.count; i++) {
        if (!has_extension(names.items[i], ".ir") && !has_extension(names.items[i], ".cu"))
            continue;
        const char *path = rn_path_join(&arena, folder, names.items[i]);
        status = path ? rn_model_files_protect(files, path) : RN_OUT_OF_MEMORY;
    }
    rn_free(names.items);
    rn_arena_release(&arena);
    return rn_annotate(status, "the option 'dump'");
}

int rn_graph_reads_file(const rn_graph *graph, const char *path) {
    return graph && path && rn_model_files_find(graph->model_files, path);
}
