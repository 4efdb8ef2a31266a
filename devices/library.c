/* Opens the first copy of a library that works, and remembers what was wrong with the others. */
#include "devices/library.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const char *keep(rn_library *library, const char *text) {
    const char *copy = rn_arena_printf(&library->arena, "%s", text);
    return copy ? copy : "out of memory";
}

/* ---- For the callbacks ---- */

rn_status rn_library_bind(const rn_library *library, const rn_symbol *symbols, size_t count,
                          void *table) {
    for (size_t i = 0; i < count; i++) {
        rn_function *function = rn_shared_function(library->shared, symbols[i].name);
        if (!function)
            return rn_fail(RN_UNAVAILABLE, "it lacks the symbol %s", symbols[i].name);
        memcpy((char *)table + symbols[i].offset, &function, sizeof function);
    }
    return RN_OK;
}

void rn_library_set_version(rn_library *library, const char *format, ...) {
    rn_label version;
    va_list args;
    va_start(args, format);
    vsnprintf(version.text, sizeof version.text, format, args);
    va_end(args);
    library->current->version = keep(library, version.text);
}

static rn_status load_companion(rn_library *library, const char *path) {
    rn_shared_flaw flaw = rn_shared_inspect(path);
    rn_shared *shared = NULL;
    rn_status status = flaw ? rn_fail(RN_UNAVAILABLE, "%s", rn_shared_flaw_text(flaw))
                            : rn_shared_load(path, &shared);
    if (!status)
        status = RN_PUSH(library->companions, shared);
    if (status)
        rn_shared_unload(shared);
    return rn_annotate(status, "it needs %s", path);
}

static rn_status load_matches(rn_library *library, const char *neighbour, const char *pattern) {
    const char *folder = rn_path_folder(&library->arena, neighbour);
    if (!folder)
        return rn_out_of_memory();
    rn_names paths = {0};
    rn_status status = rn_search_folder(folder, pattern, &library->arena, &paths);
    for (size_t i = 0; !status && i < paths.count; i++) {
        const char *real_path;
        status = rn_path_resolve(&library->arena, paths.items[i], &real_path);
        if (real_path)
            status = load_companion(library, paths.items[i]);
    }
    rn_free(paths.items);
    return status;
}

/* If the copy is a symbolic link, its own folder is tried before its target's. */
rn_status rn_library_load_beside(rn_library *library, const char *pattern, bool required) {
    const rn_library_file *copy = &library->current->file;
    size_t before = library->companions.count;
    RN_TRY(load_matches(library, copy->path, pattern));
    if (library->companions.count == before)
        RN_TRY(load_matches(library, copy->real_path, pattern));
    if (library->companions.count > before || !required)
        return RN_OK;
    return rn_fail(RN_UNAVAILABLE, "it is incomplete: there is no %s beside it", pattern);
}

rn_status rn_library_load_dependency(rn_library *library, const rn_search *search,
                                     const char *file) {
    rn_library_files found = {0};
    rn_status status = rn_search_find(search, file, &library->arena, &found);
    if (!status)
        status = rn_fail(RN_UNAVAILABLE, "it needs %s, which was not found", file);
    for (size_t i = 0; status == RN_UNAVAILABLE && i < found.count; i++)
        status = load_companion(library, found.items[i].path);
    rn_free(found.items);
    return status;
}

/* ---- Opening ---- */

static rn_status find_copies(rn_library *library, const rn_library_request *request) {
    rn_library_files found = {0};
    rn_status status = RN_OK;
    for (const char *const *file = request->files; !status && *file; file++)
        status = rn_search_find(&request->search, *file, &library->arena, &found);
    const char *last = request->last_resort;
    if (!status && last)
        status = RN_PUSH(found, (rn_library_file){last, last, "the system"});
    for (size_t i = 0; !status && i < found.count; i++)
        status = RN_PUSH(library->attempts, (rn_library_attempt){found.items[i], RN_STAGE_SHADOWED,
                                                                 RN_SHARED_SOUND, "", ""});
    rn_free(found.items);
    return status;
}

static rn_status try_current(rn_library *library, const rn_library_request *request) {
    rn_library_attempt *attempt = library->current;
    rn_log(request->logger, RN_LOG_DEBUG, "Trying %s", attempt->file.path);
    attempt->stage = RN_STAGE_INSPECT;
    if (attempt->file.path != request->last_resort)
        attempt->flaw = rn_shared_inspect(attempt->file.path);
    if (attempt->flaw)
        return rn_fail(RN_UNAVAILABLE, "%s", rn_shared_flaw_text(attempt->flaw));
    attempt->stage = RN_STAGE_COMPANIONS;
    if (request->before_load)
        RN_TRY(request->before_load(request->context, library));
    attempt->stage = RN_STAGE_LOAD;
    RN_TRY(rn_shared_load(attempt->file.path, &library->shared));
    attempt->stage = RN_STAGE_ACCEPT;
    RN_TRY(request->accept(request->context, library));
    attempt->stage = RN_STAGE_OPEN;
    return RN_OK;
}

/* A file that stayed loaded would be found by name, in place of the next copy's companions. */
static void unload_current(rn_library *library) {
    rn_shared_unload(library->shared);
    while (library->companions.count)
        rn_shared_unload(library->companions.items[--library->companions.count]);
    library->shared = NULL;
    library->current = NULL;
}

static void try_copies(rn_library *library, const rn_library_request *request) {
    for (size_t i = 0; i < library->attempts.count; i++) {
        library->current = &library->attempts.items[i];
        if (try_current(library, request) == RN_OK)
            return;
        library->current->reason = keep(library, rn_error_message());
        unload_current(library);
    }
}

static const char *describe_absence(rn_library *library, const rn_library_request *request) {
    rn_text text = {0};
    for (const char *const *file = request->files; *file; file++)
        rn_text_printf(&text, "%s%s",
                       file == request->files ? "no "
                       : file[1]              ? ", "
                                              : " or ",
                       *file);
    if (request->search.only_in)
        rn_text_printf(&text, " in library_path (%s)", request->search.only_in);
    else if (request->search.system_only)
        rn_text_printf(&text, " in System32");
    else
        rn_text_printf(&text, " on the system's path%s",
                       request->search.places ? " or in the usual install folders" : "");
    const char *reason = keep(library, rn_text_chars(&text));
    rn_text_release(&text);
    return reason;
}

/* The copy that got furthest says most about what is wrong. */
static const rn_library_attempt *furthest_attempt(const rn_library *library) {
    const rn_library_attempt *best = library->attempts.items;
    for (size_t i = 1; i < library->attempts.count; i++)
        if (library->attempts.items[i].stage > best->stage)
            best = &library->attempts.items[i];
    return best;
}

static void log_attempts(const rn_library *library, const rn_library_request *request) {
    rn_log_level level = library->shared ? RN_LOG_INFO : request->broken_level;
    for (size_t i = 0; i < library->attempts.count; i++) {
        const rn_library_attempt *attempt = &library->attempts.items[i];
        const char *path = attempt->file.path, *file = rn_path_file_name(path);
        if (attempt->stage == RN_STAGE_OPEN)
            rn_log(request->logger, RN_LOG_INFO,
                   "Successfully opened dynamic library %s (%s, version %s)", file, path,
                   *attempt->version ? attempt->version : "unknown");
        else if (attempt->stage == RN_STAGE_SHADOWED)
            rn_log(request->logger, RN_LOG_DEBUG, "Passed over %s, found through %s", path,
                   attempt->file.origin);
        else
            rn_log(request->logger, level, "Could not load dynamic library '%s' (%s): %s", file,
                   path, attempt->reason);
    }
}

/* If memory runs out, the list lacks its first entries. */
static const rn_library_info *list_copies(rn_library *library, const rn_library_request *request) {
    const rn_library_info *list = NULL;
    for (size_t i = library->attempts.count; i--;) {
        const rn_library_attempt *attempt = &library->attempts.items[i];
        const char *status = attempt->stage == RN_STAGE_OPEN       ? "ok"
                             : attempt->stage == RN_STAGE_SHADOWED ? "shadowed"
                                                                   : "broken";
        rn_library_info *copy = RN_NEW(&library->arena, rn_library_info, 1);
        if (!copy)
            break;
        *copy = (rn_library_info){request->name,    status,          attempt->file.path,
                                  attempt->version, attempt->reason, list};
        list = copy;
    }
    return list;
}

static void give_up(rn_library *library, const rn_library_request *request, const char *status,
                    const char *reason) {
    library->info = (rn_library_info){request->name, status, "", "", reason, NULL};
    rn_log(request->logger, request->disabled ? RN_LOG_INFO : request->missing_level,
           "Could not load dynamic library '%s': %s", request->files[0], reason);
}

bool rn_library_open(rn_library *library, const rn_library_request *request) {
    if (library->info.status)
        return library->shared != NULL;
    if (request->disabled) {
        give_up(library, request, "disabled", "it is turned off by the option 'disable'");
    } else if (request->hazard) {
        give_up(library, request, "disabled", request->hazard);
    } else if (find_copies(library, request)) {
        give_up(library, request, "missing", "out of memory while searching for it");
    } else if (!library->attempts.count) {
        give_up(library, request, "missing", describe_absence(library, request));
    } else {
        try_copies(library, request);
        const rn_library_attempt *shown =
            library->current ? library->current : furthest_attempt(library);
        library->info = (rn_library_info){request->name,    library->shared ? "ok" : "broken",
                                          shown->file.path, shown->version,
                                          shown->reason,    list_copies(library, request)};
        log_attempts(library, request);
    }
    return library->shared != NULL;
}

void rn_library_release(rn_library *library) {
    rn_free(library->attempts.items);
    rn_free(library->companions.items);
    rn_arena_release(&library->arena);
    *library = (rn_library){0};
}
