/* `import`. A file is evaluated once, in a frame of its own, and its names are then copied to each
 * file that imports it. */
#include "graph/dsl/evaluator.h"

#include "base/platform/library.h"

enum { MAX_IMPORT_DEPTH = 32 };

/* The library of layers is compiled in, so that it needs no search path and goes wherever the code
 * does. A file of this name beside the importer comes first. */
static const char library_name[] = "layers.rnl";
extern const char rn_library_layers_source[];

typedef struct rn_module {
    rn_source_file file;
    rn_frame top;
    const char *folder;   /* where its paths start, from the model's folder */
    const char *identity; /* its absolute path with links followed, or library_name */
} rn_module;

bool rn_is_library_layer(const char *name) {
    return strstr(rn_library_layers_source, rn_label_printf("\ndef %s(", name).text);
}

const rn_source_file *rn_imported_file(const rn_evaluator *ev, size_t index) {
    return index < ev->modules.count ? &ev->modules.items[index]->file : NULL;
}

void rn_release_modules(rn_evaluator *ev) {
    for (size_t i = 0; i < ev->modules.count; i++) {
        rn_map_release(&ev->modules.items[i]->top.bindings);
        rn_map_release(&ev->modules.items[i]->file.imports.bindings);
    }
    rn_free(ev->modules.items);
}

rn_status rn_rebase_path(rn_evaluator *ev, rn_term *path) {
    if (path->kind != RN_TERM_STRING || !path->count)
        return RN_OK;
    const char *folder = ev->modules.items[path->count - 1]->folder;
    path->string = rn_path_join(&ev->arena, folder, path->string);
    return path->string ? RN_OK : RN_OUT_OF_MEMORY;
}

/* ---- Finding the file ---- */

typedef struct found_file {
    const char *path; /* to open; NULL for the library */
    const char *identity, *folder;
} found_file;

static rn_status find_file(rn_evaluator *ev, rn_term path, found_file *out) {
    bool may_be_library = strcmp(path.string, library_name) == 0;
    RN_TRY(rn_rebase_path(ev, &path));
    *out = (found_file){.identity = library_name, .folder = ""};
    const char *located = NULL;
    rn_status status = rn_graph_locate(ev->graph, path.string, &located);
    if (!status && !rn_path_is_file(located))
        status = rn_fail(RN_IO_ERROR, "there is no file '%.300s' to import%s", located,
                         strchr(rn_path_file_name(located), '.') ? "" : "; write its .rnl too");
    if (status)
        return may_be_library && status != RN_OUT_OF_MEMORY ? RN_OK : status;
    out->path = located;
    out->folder = rn_path_folder(&ev->arena, path.string);
    RN_TRY(out->folder ? rn_path_resolve(&ev->arena, located, &out->identity) : RN_OUT_OF_MEMORY);
    return out->identity ? RN_OK : rn_fail(RN_IO_ERROR, "cannot read '%.300s'", located);
}

/* The files that are being evaluated are the current one and those that imported it. */
static rn_status check_cycle(rn_evaluator *ev, const char *identity) {
    const char *model = NULL;
    if (ev->graph->path)
        RN_TRY(rn_path_resolve(&ev->arena, ev->graph->path, &model));
    int depth = 0;
    for (const rn_source_file *file = ev->frame->file; file; file = file->importer, depth++) {
        const char *open = file->number ? ev->modules.items[file->number - 1]->identity : model;
        if (open && strcmp(open, identity) == 0)
            return rn_fail(RN_INVALID_ARGUMENT, "the imports form a cycle: %s imports itself",
                           file->source.name);
    }
    if (depth <= MAX_IMPORT_DEPTH)
        return RN_OK;
    return rn_fail(RN_LIMIT_EXCEEDED, "the depth of imports passes the limit of %d",
                   MAX_IMPORT_DEPTH);
}

/* ---- Evaluating it ---- */

static rn_status read_source(rn_evaluator *ev, const char *path, rn_source *out) {
    if (!path) {
        *out =
            (rn_source){"<layers.rnl>", rn_library_layers_source, strlen(rn_library_layers_source)};
        return RN_OK;
    }
    rn_blob *blob = NULL;
    RN_TRY(rn_graph_note_file(ev->graph, path));
    RN_TRY(rn_blob_read(path, &blob));
    rn_status status =
        rn_source_is_text(blob->bytes, blob->size)
            ? rn_source_decode(&ev->arena, path, blob->bytes, blob->size, out)
            : rn_fail(RN_BAD_FILE, "%s is a binary file, and only source can be imported", path);
    rn_blob_release(blob);
    return status;
}

static rn_status add_module(rn_evaluator *ev, rn_location location, const found_file *found,
                            rn_module **out) {
    rn_module *module = *out = RN_NEW(&ev->arena, rn_module, 1);
    if (!module)
        return RN_OUT_OF_MEMORY;
    *module = (rn_module){.file = {.number = ev->modules.count + 1,
                                   .importer = ev->frame->file,
                                   .imported_at = location},
                          .top = {.outer = &module->file.imports, .file = &module->file},
                          .folder = found->folder,
                          .identity = found->identity};
    RN_TRY(RN_PUSH(ev->modules, module));
    RN_TRY_AT(ev, location, read_source(ev, found->path, &module->file.source));
    rn_statement *program = NULL;
    rn_status status = rn_parse_program(&module->file.source, &ev->arena, &program);
    if (status) {
        rn_trace_imports(&module->file);
        return status;
    }
    module->file.program = program;
    rn_frame *importer = ev->frame;
    ev->frame = &module->top;
    status = rn_evaluate_statements(ev, program);
    ev->frame = importer;
    return status;
}

/* ---- Copying its names ---- */

static rn_status import_name(rn_evaluator *ev, const rn_binding *binding) {
    rn_frame *imports = &ev->frame->file->imports;
    rn_binding *earlier = rn_binding_in(imports, binding->name->name);
    if (!earlier)
        return rn_bind_in(ev, imports, binding, &earlier);
    if (earlier->name != binding->name)
        earlier->rival = binding->file;
    else if (binding->rival)
        earlier->rival = binding->rival;
    return RN_OK;
}

/* A file passes on the names that it imports, but for those that it hides. */
static rn_status import_names(rn_evaluator *ev, const rn_module *module) {
    for (const rn_frame *frame = &module->top; frame; frame = frame->outer) {
        RN_TRY(rn_evaluator_count_steps(ev, frame->bindings.count));
        for (size_t i = 0; i < frame->bindings.capacity; i++) {
            const rn_map_entry *entry = &frame->bindings.entries[i];
            const rn_binding *binding = entry->key ? entry->value : NULL;
            if (binding &&
                (frame == &module->top || !rn_binding_in(&module->top, binding->name->name)))
                RN_TRY(import_name(ev, binding));
        }
    }
    return RN_OK;
}

rn_status rn_execute_import(rn_evaluator *ev, const rn_execution *e) {
    rn_location location = e->statement->location;
    if (ev->frame->loop)
        return rn_refuse_at(ev, location, "'import' cannot stand inside a 'for'");
    rn_term path;
    RN_TRY(rn_evaluate_term(ev, e->statement->value, &path));
    if (path.kind != RN_TERM_STRING)
        return rn_refuse_at(ev, location, "'import' takes a string, not %s",
                            rn_term_description(&path));
    found_file found;
    RN_TRY_AT(ev, location, find_file(ev, path, &found));
    RN_TRY_AT(ev, location, check_cycle(ev, found.identity));
    RN_TRY_AT(ev, location, rn_evaluator_count_steps(ev, ev->modules.count));
    rn_module *module = NULL;
    for (size_t i = 0; i < ev->modules.count; i++)
        if (strcmp(ev->modules.items[i]->identity, found.identity) == 0)
            module = ev->modules.items[i];
    if (!module)
        RN_TRY(add_module(ev, location, &found, &module));
    RN_TRY_AT(ev, location, import_names(ev, module));
    return RN_OK;
}
