/* Evidence of library files: where they are, what their headers say, and whether they load. */
#include <stdlib.h>
#include <string.h>

#include "base/platform/file.h"
#include "cli/commands/doctor/gather.h"
#include "cli/commands/doctor/host.h"
#include "cli/io/files.h"

bool doctor_is_folder(const char *path) {
    return cli_path_kind_of(path) == CLI_FOLDER;
}

bool doctor_mentions_cuda(const char *folder) {
    return strstr(folder, "cuda") || strstr(folder, "CUDA");
}

const char *doctor_resolve(doctor_context *context, const char *path) {
    return cli_path_resolve(&context->evidence->arena, path);
}

/* ---- Finding ---- */

/* The first release of the driver after the branch 580, which is the last for GPUs before Turing.
 */
enum { FIRST_PAST_LEGACY = 590 };

/* libcublas.so, libcublas.so.12 and libcublas.so.12.4.5 all name the same library. */
static bool names_agree(const char *a, const char *b) {
    size_t shorter = RN_MIN(strlen(a), strlen(b));
    const char *rest = (a[shorter] ? a : b) + shorter;
    return rn_equal_ignoring_case(a, b) || (strncmp(a, b, shorter) == 0 && *rest == '.');
}

/* Returns whether a version is a full release number, as on the file that a soname links to. It
 * need not start with the soname's number: libcudart.so.11.0 links to libcudart.so.11.8.89, and
 * libcuda.so.1 to libcuda.so.418.67. */
static bool is_release(const char *version) {
    return strcspn(version, ".") >= 3 || strchr(version, '.') != strrchr(version, '.');
}

static bool is_on_search_path(const char *origin, bool dll) {
    if (strcmp(origin, "library_path") == 0)
        return true;
    if (dll && (strcmp(origin, "$PATH") == 0 || doctor_ends(origin, "/Windows/System32")))
        return true;
    if (dll != RN_WINDOWS)
        return false;
    return strcmp(origin, "$LD_LIBRARY_PATH") == 0 || strcmp(origin, "the system's path") == 0 ||
           strcmp(origin, "this process") == 0;
}

static doctor_fact *describe(doctor_evidence *evidence, const rn_file_info *info) {
    doctor_fact *file = doctor_new(evidence, KIND_file);
    const char *name = rn_path_file_name(info->path),
               *real_name = rn_path_file_name(info->real_path);
    const char *true_name = *info->own_name ? info->own_name : name;
    const char *version = doctor_version_in_name(evidence, true_name);
    const char *release = doctor_version_in_name(evidence, real_name);
    bool is_fuller = is_release(release) && strtol(release, NULL, 10) == strtol(version, NULL, 10);
    doctor_set(file, FIELD_path, info->path);
    doctor_set(file, FIELD_real_path, info->real_path);
    doctor_set(file, FIELD_file, name);
    doctor_set(file, FIELD_folder, doctor_folder_of(evidence, info->path));
    doctor_set(file, FIELD_origin, info->origin);
    doctor_set(file, FIELD_flaw, info->flaw);
    doctor_set(file, FIELD_own_name, info->own_name);
    doctor_set(file, FIELD_needs, info->needs);
    doctor_set(file, FIELD_version, is_fuller ? release : version);
    doctor_flag(file, FIELD_dll, doctor_is_dll(name));
    doctor_flag(file, FIELD_on_path, is_on_search_path(info->origin, doctor_is_dll(name)));
    /* `really` is the true name of a file that has been renamed. */
    if (!names_agree(name, true_name) && !is_release(doctor_version_in_name(evidence, name)))
        doctor_set(file, FIELD_really, true_name);
    if (strcspn(release, ".") >= 3)
        doctor_set(file, FIELD_release, release); /* only the driver has such a number */
    doctor_flag(file, FIELD_past_legacy, doctor_number(file, FIELD_release) >= FIRST_PAST_LEGACY);
    return file;
}

typedef struct finder {
    doctor_context *context;
    const char *pattern;
    const char *stem; /* the stem that the files must have, or NULL */
    doctor_fact *found;
} finder;

static void add_file(void *context, const rn_file_info *info) {
    finder *f = context;
    const char *name = rn_path_file_name(info->path);
    if (f->stem && !rn_equal_ignoring_case(doctor_stem(f->context->evidence, name), f->stem))
        return;
    doctor_fact **end = &f->found;
    for (; *end; end = &(*end)->next)
        if (doctor_is(*end, FIELD_real_path, info->real_path) && doctor_is(*end, FIELD_file, name))
            return;
    *end = describe(f->context->evidence, info);
}

static doctor_fact *find(finder *f, const char *pattern) {
    if (rn_library_find(f->context->options, pattern, add_file, f))
        cli_say(RN_LOG_WARNING, "looking for %s: %s", pattern, rn_error_message());
    return f->found;
}

static void find_in(finder *f, const char *start, const char *folder) {
    find(f, doctor_format(f->context->evidence, "%s%s/%s", start, folder, f->pattern));
}

#define TOOLKITS "/Program Files/NVIDIA GPU Computing Toolkit/CUDA"
#define CUDNNS "/Program Files/NVIDIA/CUDNN"

static void find_in_places(finder *f, const char *const *places) {
    const char *root = f->context->root;
    for (; *places && !*f->context->library_path; places++)
        if (**places != '/')
            find_in(f, "", *places);
        else if (*root || !RN_WINDOWS)
            find_in(f, root, *places);
}

/* Also searches the places that runnel itself has no reason to. DLLs are searched for on every
 * system, first in Windows' own order and then in their usual install folders. */
static doctor_fact *find_widely(finder *f) {
    /* clang-format off */
    static const char *const dll_places[] = {
        "/Windows/System32", "$PATH", "$CUDA_PATH/bin/x64", "$CUDA_PATH/bin", "$CUDA_HOME/bin/x64",
        "$CUDA_HOME/bin", "$CONDA_PREFIX/Library/bin", "$CUDA_PATH/extras/CUPTI/lib64",
        (TOOLKITS "/v*/bin/x64"), (TOOLKITS "/v*/bin"),
        (CUDNNS "/v*/bin/*/x64"), (CUDNNS "/v*/bin/*"), (CUDNNS "/v*/bin"), NULL};
    static const char *const cupti_places[] = {
        "$CUDA_HOME/extras/CUPTI/lib64", "/usr/local/cuda*/extras/CUPTI/lib64", NULL};
    /* clang-format on */
    if (RN_WINDOWS)
        find(f, f->pattern);
    if (doctor_is_dll(f->pattern))
        find_in_places(f, dll_places);
    if (!RN_WINDOWS)
        find(f, f->pattern);
    if (doctor_starts(f->pattern, "libcupti."))
        find_in_places(f, cupti_places);
    return f->found;
}

doctor_fact *doctor_search(doctor_context *context, const char *pattern) {
    finder f = {.context = context, .pattern = pattern};
    return strpbrk(pattern, RN_PATH_SEPARATORS) ? find(&f, pattern) : find_widely(&f);
}

doctor_fact *doctor_search_family(doctor_context *context, const char *stem, bool dlls) {
    const char *pattern = doctor_versions_pattern(context->evidence, stem, dlls);
    return find_widely(&(finder){context, pattern, stem, NULL});
}

doctor_fact *doctor_search_near(doctor_context *context, const char *entry, const char *pattern) {
    static const char *const below[] = {"/lib64",      "/lib",      "/targets/*-linux/lib",
                                        "/bin/x64",    "/bin",      "/x64",
                                        "/cuda/lib64", "/cuda/bin", "/nvidia/*/lib"};
    finder f = {.context = context, .pattern = pattern};
    const char *folder = rn_path_is_absolute(entry) ? entry : doctor_resolve(context, entry);
    while (strlen(folder) > rn_path_root_length(folder) &&
           strchr(RN_PATH_SEPARATORS, folder[strlen(folder) - 1]))
        folder = doctor_folder_of(context->evidence, folder);
    if (doctor_mentions_cuda(folder) && cli_is_among(rn_path_file_name(folder), "bin|include"))
        folder = doctor_folder_of(context->evidence, folder);
    for (size_t i = 0; i < RN_COUNT(below); i++)
        find_in(&f, folder, below[i]);
    if (strcmp(rn_path_file_name(folder), "nvidia") == 0)
        find_in(&f, folder, "/*/lib");
    return f.found;
}

void doctor_set_other(doctor_fact *fact, const doctor_fact *other) {
    static const struct {
        doctor_field to, from;
    } pairs[] = {{FIELD_other_path, FIELD_path},     {FIELD_other_file, FIELD_file},
                 {FIELD_other_folder, FIELD_folder}, {FIELD_other_version, FIELD_version},
                 {FIELD_other_flaw, FIELD_flaw},     {FIELD_other_code, FIELD_code},
                 {FIELD_other_really, FIELD_really}};
    for (size_t i = 0; i < RN_COUNT(pairs); i++)
        doctor_set(fact, pairs[i].to, doctor_get(other, pairs[i].from));
}

/* ---- Reasons ---- */

void doctor_read_reason(doctor_fact *fact) {
    static const struct {
        doctor_field field;
        const char *before, *stops;
    } pieces[] = {{FIELD_symbol, "lacks the symbol ", " "},
                  {FIELD_undefined, "undefined symbol: ", " ,"},
                  {FIELD_part, "there is no ", " "},
                  {FIELD_built_for, "built for CUDA ", ","},
                  {FIELD_real_version, "really version ", ","}};
    const char *reason = doctor_get(fact, FIELD_reason), *at;
    for (size_t i = 0; i < RN_COUNT(pieces); i++) {
        if (!(at = strstr(reason, pieces[i].before)))
            continue;
        at += strlen(pieces[i].before);
        doctor_setf(fact, pieces[i].field, "%.*s", (int)strcspn(at, pieces[i].stops), at);
    }
    if (doctor_has(fact, FIELD_real_version) && !doctor_has(fact, FIELD_really))
        doctor_setf(fact, FIELD_really, "version %lld", doctor_number(fact, FIELD_real_version));
    if ((at = strstr(reason, " failed with ")) && (at = strchr(at, '(')))
        doctor_setf(fact, FIELD_code, "%ld", strtol(at + 1, NULL, 10));
    if ((at = strstr(reason, ": cannot open shared object")) ||
        (at = strstr(reason, ", which was not found"))) {
        const char *start = at;
        while (start > reason && start[-1] != ' ')
            start--;
        doctor_setf(fact, FIELD_absent, "%.*s", (int)(at - start), start);
    }
}

/* ---- Examining ---- */

/* Windows' own DLLs need not be on the machine that the doctor runs on. */
static bool comes_with_windows(doctor_evidence *evidence, const char *dll) {
    return doctor_starts(dll, "api-ms-") ||
           cli_is_among(doctor_stem(evidence, dll),
                        "kernel|user|advapi|shell|ole|oleaut|gdi|ws|ntdll|msvcrt|ucrtbase|shlwapi|"
                        "version|dbghelp|bcrypt|crypt|psapi|setupapi|winmm|rpcrt|cfgmgr|iphlpapi");
}

/* Only loading a file shows which copy of a dependency it gets. This check comes first, to find the
 * dependencies that are not safe to load, and to list the `neighbours` in the file's own folder. */
static void check_need(doctor_context *context, doctor_fact *file, const char *need) {
    doctor_evidence *evidence = context->evidence;
    const char *beside = doctor_format(evidence, "%s/%s", doctor_get(file, FIELD_folder), need);
    const doctor_fact *copy = doctor_search(context, beside);
    if (copy && (!doctor_has(file, FIELD_on_path) || *context->library_path))
        doctor_setf(file, FIELD_neighbours, "%s\n%s", doctor_get(file, FIELD_neighbours),
                    doctor_get(copy, FIELD_path));
    if (!copy) {
        copy = doctor_search(context, need);
        if (!doctor_has(copy, FIELD_on_path))
            copy = NULL;
    }
    if (doctor_has(copy, FIELD_flaw) && !strstr(doctor_get(copy, FIELD_flaw), "-bit"))
        doctor_setf(file, FIELD_damaged, "%s: %s", doctor_get(copy, FIELD_path),
                    doctor_get(copy, FIELD_flaw));
    if (!copy && doctor_has(file, FIELD_dll) && !comes_with_windows(evidence, need))
        doctor_set(file, FIELD_absent, need);
}

static void load(doctor_context *context, doctor_fact *file) {
    doctor_evidence found = {0};
    doctor_request request = {.context = context, .probe = doctor_probe_file, .file = file};
    doctor_fact *crash = doctor_run_child(&request, &found),
                *result = doctor_seek(found.first, KIND_load);
    const doctor_field fields[] = {FIELD_ending, FIELD_hung, FIELD_output,
                                   FIELD_reason, FIELD_code, FIELD_version};
    for (size_t i = 0; i < RN_COUNT(fields); i++)
        if (doctor_has(crash ? crash : result, fields[i]))
            doctor_set(file, fields[i], doctor_get(crash ? crash : result, fields[i]));
    doctor_set(file, FIELD_doing, "when loaded");
    doctor_flag(file, FIELD_loaded, result && !doctor_has(result, FIELD_reason));
    doctor_read_reason(file);

    const char *named = doctor_version_in_name(context->evidence, doctor_get(file, FIELD_file));
    bool is_driver =
        strcmp(doctor_stem(context->evidence, doctor_get(file, FIELD_file)), "cuda") == 0;
    if (*named && !is_driver && doctor_has(result, FIELD_version) &&
        !doctor_has(file, FIELD_really) &&
        doctor_number(result, FIELD_version) != strtoll(named, NULL, 10))
        doctor_setf(file, FIELD_really, "version %lld", doctor_number(result, FIELD_version));
    doctor_release(&found);
}

void doctor_examine(doctor_context *context, doctor_fact *file) {
    if (doctor_has(file, FIELD_flaw))
        return;
    const char *needs = doctor_get(file, FIELD_needs);
    for (const char *need; (need = doctor_next_item(context->evidence, &needs, " "));)
        check_need(context, file, need);
    bool is_native = doctor_has(file, FIELD_dll) == (strcmp(doctor_host_system(), "windows") == 0);
    if (is_native && !doctor_has(file, FIELD_damaged))
        load(context, file);
}
