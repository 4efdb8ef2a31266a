/* Evidence of how things are installed: toolkits, variables, and the folders of search paths. */
#include <stdlib.h>
#include <string.h>

#include "base/platform/file.h"
#include "cli/commands/doctor/gather.h"
#include "cli/commands/doctor/host.h"

/* ---- Toolkits ---- */

/* The files whose names tell CUDA's version, the most exact first. */
static const char *const toolkit_files[] = {"libnvrtc-builtins.so.*", "libcudart.so.*",
                                            "libcublas.so.*", "cudart64_*.dll", "cublas64_*.dll"};

/* Returns a toolkit's top folder, given the path of one of its libraries. */
static const char *toolkit_home(doctor_evidence *evidence, const char *path) {
    const char *folder = doctor_folder_of(evidence, path);
    const char *slashed = doctor_slashed(evidence, folder);
    const char *end = strstr(slashed, "-packages/nvidia/");
    end = end ? end + strlen("-packages/nvidia") : strstr(slashed, "/targets/");
    if (end)
        return doctor_format(evidence, "%.*s", (int)(end - slashed), folder);
    while (cli_is_among(rn_path_file_name(folder), "lib|lib64|bin|x64"))
        folder = doctor_folder_of(evidence, folder);
    return folder;
}

/* Adds a fact for each toolkit that the files belong to. Returns that of the first file, or
 * NULL. */
static doctor_fact *add_toolkits(doctor_evidence *evidence, const doctor_fact *files) {
    doctor_fact *first = NULL;
    for (const doctor_fact *file = files; file; file = file->next) {
        if (!doctor_has(file, FIELD_real_path))
            continue;
        const char *home = toolkit_home(evidence, doctor_get(file, FIELD_real_path));
        doctor_fact *toolkit = doctor_find(evidence, KIND_toolkit, FIELD_folder, home);
        if (!toolkit) {
            /* cuBLAS has only its major version in common with CUDA. */
            const char *version = doctor_get(file, FIELD_version),
                       *end = version + strcspn(version, ".");
            if (*end && !strstr(doctor_get(file, FIELD_file), "cublas"))
                end += 1 + strcspn(end + 1, ".");
            toolkit = doctor_add(evidence, KIND_toolkit);
            doctor_set(toolkit, FIELD_folder, home);
            doctor_setf(toolkit, FIELD_version, "%.*s", (int)(end - version), version);
        }
        if (!first)
            first = toolkit;
    }
    return first;
}

static void gather_toolkits(doctor_context *context) {
    for (size_t i = 0; i < RN_COUNT(toolkit_files); i++)
        add_toolkits(context->evidence, doctor_search(context, toolkit_files[i]));
    const doctor_fact *blas = doctor_find(context->evidence, KIND_library, FIELD_library, "cublas");
    if (!doctor_has(blas, FIELD_path))
        return;
    const char *path = doctor_resolve(context, doctor_get(blas, FIELD_path));
    doctor_fact *used = doctor_find(context->evidence, KIND_toolkit, FIELD_folder,
                                    toolkit_home(context->evidence, path));
    if (!used)
        return;
    doctor_set(used, FIELD_used, "in use");
    doctor_set(context->machine, FIELD_toolkit, doctor_get(used, FIELD_folder));
    doctor_set(context->machine, FIELD_toolkit_version, doctor_get(used, FIELD_version));
}

/* ---- Folders ---- */

static const char *const cuda_files[] = {"cu*.dll", "nv*.dll", "libcu*", "libnvrtc*"};
enum { DLL_PATTERNS = 2 };

static bool holds_cuda(doctor_context *context, const char *folder) {
    for (size_t i = 0; i < RN_COUNT(cuda_files); i++) {
        const char *pattern = doctor_format(context->evidence, "%s/%s",
                                            doctor_resolve(context, folder), cuda_files[i]);
        for (const doctor_fact *file = doctor_search(context, pattern); file; file = file->next)
            if (doctor_family_of(context->evidence, doctor_get(file, FIELD_file)))
                return true;
    }
    return false;
}

static bool is_searched(doctor_context *context, const char *folder) {
    const char *resolved = doctor_resolve(context, folder);
    DOCTOR_EACH(entry, context->evidence->first, KIND_entry)
        if (doctor_is(entry, FIELD_resolved, resolved) && !doctor_has(entry, FIELD_passed_over))
            return true;
    return false;
}

/* Records a library that is near an entry of a search path, but in a folder that is not searched.
 * `better` is the folder that the entry should name, and `lost` lists what is missing as a
 * result. */
static void note_stray(doctor_context *context, doctor_fact *entry, const doctor_fact *file) {
    const doctor_family *family = doctor_family_of(context->evidence, doctor_get(file, FIELD_file));
    if (!family || is_searched(context, doctor_get(file, FIELD_folder)))
        return;
    doctor_fact *library =
        doctor_find(context->evidence, KIND_library, FIELD_library, family->name);
    bool is_lost = *family->work && !doctor_has(library, FIELD_elsewhere) &&
                   doctor_is(library, FIELD_status, "missing") &&
                   doctor_has(file, FIELD_dll) == (strcmp(context->system, "windows") == 0);
    if (is_lost) {
        doctor_set(library, FIELD_elsewhere, doctor_get(file, FIELD_path));
        doctor_append(entry, FIELD_lost, family->title);
    }
    if (is_lost || (!doctor_has(entry, FIELD_better) && !doctor_has(entry, FIELD_holds)))
        doctor_set(entry, FIELD_better, doctor_get(file, FIELD_folder));
    doctor_flag(context->machine, FIELD_has_cuda_files, true);
    if (family == doctor_families)
        doctor_flag(context->machine, FIELD_has_driver_file, true);
}

/* Looks near an entry for a wanted file. `told` marks an entry that the file's own finding
 * covers. */
static void look_near_for(doctor_context *context, doctor_fact *entry, doctor_fact *want) {
    if (doctor_has(want, FIELD_on_path) || doctor_has(want, FIELD_near_entry))
        return;
    const char *folder = doctor_get(entry, FIELD_folder), *stem = doctor_get(want, FIELD_stem);
    const doctor_fact *file = doctor_search_near(context, folder, doctor_get(want, FIELD_file));
    if (file) {
        doctor_set(want, FIELD_near_entry, folder);
        doctor_set(want, FIELD_near_variable, doctor_get(entry, FIELD_variable));
        doctor_set(want, FIELD_near_folder, doctor_get(file, FIELD_folder));
        doctor_flag(entry, FIELD_told, true);
    }
    if (file || !*stem ||
        (doctor_has(want, FIELD_other_path) && !doctor_has(want, FIELD_other_system)))
        return;
    const char *pattern =
        doctor_versions_pattern(context->evidence, stem, doctor_has(want, FIELD_dll));
    for (file = doctor_search_near(context, folder, pattern); file; file = file->next)
        if (rn_equal_ignoring_case(doctor_stem(context->evidence, doctor_get(file, FIELD_file)),
                                   stem)) {
            doctor_set_other(want, file);
            doctor_flag(want, FIELD_other_system, false);
            doctor_set(want, FIELD_more, "");
            return;
        }
}

static void look_near(doctor_context *context, doctor_fact *entry) {
    const char *folder = doctor_get(entry, FIELD_folder);
    size_t patterns =
        doctor_is(entry, FIELD_variable, "PATH") ? DLL_PATTERNS : RN_COUNT(cuda_files);
    for (size_t i = 0; i < patterns; i++)
        for (const doctor_fact *file = doctor_search_near(context, folder, cuda_files[i]); file;
             file = file->next)
            note_stray(context, entry, file);
    DOCTOR_EACH(want, context->evidence->first, KIND_want)
        look_near_for(context, entry, want);
}

/* Looks in the folder that an unusable entry leads to. */
static void look_in(doctor_context *context, doctor_fact *entry, const char *folder) {
    for (size_t i = 0; i < RN_COUNT(cuda_files); i++) {
        const char *pattern = doctor_format(context->evidence, "%s/%s", folder, cuda_files[i]);
        for (const doctor_fact *file = doctor_search(context, pattern); file; file = file->next)
            note_stray(context, entry, file);
    }
}

static void add_entries(doctor_context *context, const char *variable, const char *list) {
    for (const char *folder;
         list && (folder = doctor_next_item(context->evidence, &list, RN_WINDOWS ? ";\"" : ":"));) {
        doctor_fact *entry = doctor_add(context->evidence, KIND_entry);
        doctor_set(entry, FIELD_variable, variable);
        doctor_set(entry, FIELD_folder, folder);
        doctor_set(entry, FIELD_resolved, doctor_resolve(context, folder));
        doctor_flag(entry, FIELD_exists, doctor_is_folder(folder));
        doctor_flag(entry, FIELD_relative, !rn_path_is_absolute(folder));
        doctor_flag(entry, FIELD_of_cuda, doctor_mentions_cuda(folder));
        doctor_flag(entry, FIELD_is_current,
                    doctor_is(entry, FIELD_resolved, doctor_resolve(context, ".")));
        doctor_flag(entry, FIELD_holds,
                    doctor_has(entry, FIELD_exists) && holds_cuda(context, folder));
        bool takes_relative = doctor_is(entry, FIELD_variable, "library_path") &&
                              !doctor_has(entry, FIELD_is_current);
        doctor_flag(entry, FIELD_passed_over,
                    doctor_has(entry, FIELD_holds) && doctor_has(entry, FIELD_relative) &&
                        !takes_relative);
        doctor_flag(entry, FIELD_is_file,
                    !doctor_has(entry, FIELD_exists) &&
                        doctor_search(context, doctor_get(entry, FIELD_resolved)));
    }
}

static void gather_entries(doctor_context *context) {
    bool dlls = strcmp(context->system, "windows") == 0 ||
                doctor_find(context->evidence, KIND_want, FIELD_dll, "yes");
    if (*context->library_path) {
        add_entries(context, "library_path", context->library_path);
    } else {
        if (!RN_WINDOWS)
            add_entries(context, "LD_LIBRARY_PATH", getenv("LD_LIBRARY_PATH"));
        if (dlls)
            add_entries(context, "PATH", getenv("PATH"));
    }
    DOCTOR_EACH(entry, context->evidence->first, KIND_entry) {
        const char *resolved = doctor_get(entry, FIELD_resolved);
        if (doctor_has(entry, FIELD_passed_over))
            look_in(context, entry, resolved);
        if (doctor_has(entry, FIELD_is_file))
            look_in(context, entry, doctor_folder_of(context->evidence, resolved));
        if (doctor_has(entry, FIELD_exists))
            look_near(context, entry);
    }
}

/* ---- Variables ---- */

static bool matters(const char *name) {
    return doctor_starts(name, "CUDA_") || doctor_starts(name, "CUDNN_") ||
           doctor_starts(name, "NVIDIA_") || doctor_starts(name, "OPENBLAS_") ||
           cli_is_among(name, "ld_library_path|ld_preload|conda_prefix|virtual_env|asan_options|"
                              "runnel_disable|runnel_library_path|runnel_sysroot|runnel_sim_gpus|"
                              "runnel_tf32|runnel_blas");
}

/* Examines the folder of a variable that should name a toolkit. */
static void follow_variable(doctor_context *context, doctor_fact *variable) {
    const char *folder = doctor_get(variable, FIELD_value);
    doctor_flag(variable, FIELD_names_toolkit, true);
    doctor_flag(variable, FIELD_exists, doctor_is_folder(folder));
    if (!doctor_is_folder(folder))
        return;
    const doctor_fact *toolkit = NULL;
    for (size_t i = 0; i < RN_COUNT(toolkit_files) && !toolkit; i++)
        toolkit =
            add_toolkits(context->evidence, doctor_search_near(context, folder, toolkit_files[i]));
    doctor_set(variable, FIELD_toolkit, doctor_get(toolkit, FIELD_folder));
    doctor_set(variable, FIELD_toolkit_version, doctor_get(toolkit, FIELD_version));
    doctor_flag(variable, FIELD_another_major,
                toolkit && doctor_has(context->machine, FIELD_toolkit) &&
                    doctor_number(toolkit, FIELD_version) !=
                        doctor_number(context->machine, FIELD_toolkit_version));
    if (cli_is_among(rn_path_file_name(doctor_resolve(context, folder)), "bin|lib|lib64"))
        doctor_set(variable, FIELD_parent,
                   doctor_folder_of(context->evidence, doctor_resolve(context, folder)));
    if (doctor_is(variable, FIELD_name, "CUDA_HOME")) {
        doctor_set(context->machine, FIELD_home, doctor_get(toolkit, FIELD_folder));
        doctor_set(context->machine, FIELD_home_version, doctor_get(toolkit, FIELD_version));
    }
}

/* CUDA stops reading the list at the first entry that is neither a number nor a GPU's UUID. */
static bool hides_every_gpu(const char *mask) {
    mask += strspn(mask, " ");
    return !strspn(mask, "0123456789") && !doctor_starts(mask, "GPU-") &&
           !doctor_starts(mask, "MIG-");
}

static void gather_variables(doctor_context *context) {
    for (char *const *at = doctor_host_variables(); *at; at++) {
        size_t length = strcspn(*at, "=");
        const char *name = doctor_format(context->evidence, "%.*s", (int)length, *at);
        if (!(*at)[length] || !matters(name))
            continue;
        const char *value = *at + length + 1;
        doctor_fact *variable = doctor_add(context->evidence, KIND_variable);
        doctor_set(variable, FIELD_name, name);
        doctor_set(variable, FIELD_value, value);
        if (*value && (cli_is_among(name, "cuda_home|cuda_path|cuda_root") ||
                       doctor_starts(name, "CUDA_PATH_V")))
            follow_variable(context, variable);
        if (strcmp(name, "CUDA_VISIBLE_DEVICES") != 0)
            continue;
        doctor_setf(context->machine, FIELD_mask, "CUDA_VISIBLE_DEVICES=\"%s\"", value);
        doctor_flag(context->machine, FIELD_mask_is_void, hides_every_gpu(value));
        doctor_flag(context->machine, FIELD_masked,
                    !doctor_has(context->machine, FIELD_gpus) &&
                        (hides_every_gpu(value) || doctor_has(context->machine, FIELD_unmasked)));
    }
}

void doctor_gather_installs(doctor_context *context) {
    gather_toolkits(context);
    gather_variables(context);
    gather_entries(context);
}
