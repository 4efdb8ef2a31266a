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

/* The folder above those that hold its libraries. */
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

/* Gives the toolkit of the first file, or NULL. */
static doctor_fact *add_toolkits(doctor_evidence *evidence, const doctor_fact *files) {
    doctor_fact *first = NULL;
    for (const doctor_fact *file = files; file; file = file->next) {
        if (!doctor_has(file, FIELD_real_path))
            continue;
        const char *home = toolkit_home(evidence, doctor_get(file, FIELD_real_path));
        doctor_fact *toolkit = doctor_find(evidence, KIND_toolkit, FIELD_folder, home);
        if (!toolkit) {
            /* Only cuBLAS's major version is CUDA's. */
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

static void gather_toolkits(doctor_visit *visit) {
    for (size_t i = 0; i < RN_COUNT(toolkit_files); i++)
        add_toolkits(visit->evidence, doctor_search(visit, toolkit_files[i]));
    const doctor_fact *blas = doctor_find(visit->evidence, KIND_library, FIELD_library, "cublas");
    if (!doctor_has(blas, FIELD_path))
        return;
    const char *path = doctor_resolve(visit, doctor_get(blas, FIELD_path));
    doctor_fact *used = doctor_find(visit->evidence, KIND_toolkit, FIELD_folder,
                                    toolkit_home(visit->evidence, path));
    if (!used)
        return;
    doctor_set(used, FIELD_used, "in use");
    doctor_set(visit->machine, FIELD_toolkit, doctor_get(used, FIELD_folder));
    doctor_set(visit->machine, FIELD_toolkit_version, doctor_get(used, FIELD_version));
}

/* ---- Folders ---- */

static const char *const cuda_files[] = {"cu*.dll", "nv*.dll", "libcu*", "libnvrtc*"};
enum { DLL_PATTERNS = 2 };

static bool holds_cuda(doctor_visit *visit, const char *folder) {
    for (size_t i = 0; i < RN_COUNT(cuda_files); i++) {
        const char *pattern =
            doctor_format(visit->evidence, "%s/%s", doctor_resolve(visit, folder), cuda_files[i]);
        for (const doctor_fact *file = doctor_search(visit, pattern); file; file = file->next)
            if (doctor_family_of(visit->evidence, doctor_get(file, FIELD_file)))
                return true;
    }
    return false;
}

static bool is_searched(doctor_visit *visit, const char *folder) {
    const char *resolved = doctor_resolve(visit, folder);
    DOCTOR_EACH (entry, visit->evidence->first, KIND_entry)
        if (doctor_is(entry, FIELD_resolved, resolved) && !doctor_has(entry, FIELD_passed_over))
            return true;
    return false;
}

/* A library that the entry was meant to give, but where the search does not reach. */
static void note_stray(doctor_visit *visit, doctor_fact *entry, const doctor_fact *file) {
    const doctor_family *family = doctor_family_of(visit->evidence, doctor_get(file, FIELD_file));
    if (!family || is_searched(visit, doctor_get(file, FIELD_folder)))
        return;
    doctor_fact *library = doctor_find(visit->evidence, KIND_library, FIELD_library, family->name);
    bool is_lost = *family->work && !doctor_has(library, FIELD_elsewhere) &&
                   doctor_is(library, FIELD_status, "missing") &&
                   doctor_has(file, FIELD_dll) == (strcmp(visit->system, "windows") == 0);
    if (is_lost) {
        doctor_set(library, FIELD_elsewhere, doctor_get(file, FIELD_path));
        doctor_append(entry, FIELD_lost, family->title);
    }
    if (is_lost || (!doctor_has(entry, FIELD_better) && !doctor_has(entry, FIELD_holds)))
        doctor_set(entry, FIELD_better, doctor_get(file, FIELD_folder));
    doctor_flag(visit->machine, FIELD_has_cuda_files, true);
    if (family == doctor_families)
        doctor_flag(visit->machine, FIELD_has_driver_file, true);
}

static void look_near_for(doctor_visit *visit, doctor_fact *entry, doctor_fact *want) {
    if (doctor_has(want, FIELD_on_path) || doctor_has(want, FIELD_near_entry))
        return;
    const char *folder = doctor_get(entry, FIELD_folder), *stem = doctor_get(want, FIELD_stem);
    const doctor_fact *file = doctor_search_near(visit, folder, doctor_get(want, FIELD_file));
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
        doctor_versions_pattern(visit->evidence, stem, doctor_has(want, FIELD_dll));
    for (file = doctor_search_near(visit, folder, pattern); file; file = file->next)
        if (rn_equal_ignoring_case(doctor_stem(visit->evidence, doctor_get(file, FIELD_file)),
                                   stem)) {
            doctor_set_other(want, file);
            doctor_flag(want, FIELD_other_system, false);
            doctor_set(want, FIELD_more, "");
            return;
        }
}

static void look_near(doctor_visit *visit, doctor_fact *entry) {
    const char *folder = doctor_get(entry, FIELD_folder);
    size_t patterns =
        doctor_is(entry, FIELD_variable, "PATH") ? DLL_PATTERNS : RN_COUNT(cuda_files);
    for (size_t i = 0; i < patterns; i++)
        for (const doctor_fact *file = doctor_search_near(visit, folder, cuda_files[i]); file;
             file = file->next)
            note_stray(visit, entry, file);
    DOCTOR_EACH (want, visit->evidence->first, KIND_want)
        look_near_for(visit, entry, want);
}

/* For an entry that the search cannot use, though it leads to this folder. */
static void look_in(doctor_visit *visit, doctor_fact *entry, const char *folder) {
    for (size_t i = 0; i < RN_COUNT(cuda_files); i++) {
        const char *pattern = doctor_format(visit->evidence, "%s/%s", folder, cuda_files[i]);
        for (const doctor_fact *file = doctor_search(visit, pattern); file; file = file->next)
            note_stray(visit, entry, file);
    }
}

static void add_entries(doctor_visit *visit, const char *variable, const char *list) {
    for (const char *folder;
         list && (folder = doctor_next_item(visit->evidence, &list, RN_WINDOWS ? ";\"" : ":"));) {
        doctor_fact *entry = doctor_add(visit->evidence, KIND_entry);
        doctor_set(entry, FIELD_variable, variable);
        doctor_set(entry, FIELD_folder, folder);
        doctor_set(entry, FIELD_resolved, doctor_resolve(visit, folder));
        doctor_flag(entry, FIELD_exists, doctor_is_folder(folder));
        doctor_flag(entry, FIELD_relative, !rn_path_is_absolute(folder));
        doctor_flag(entry, FIELD_of_cuda, doctor_mentions_cuda(folder));
        doctor_flag(entry, FIELD_is_current,
                    doctor_is(entry, FIELD_resolved, doctor_resolve(visit, ".")));
        doctor_flag(entry, FIELD_holds,
                    doctor_has(entry, FIELD_exists) && holds_cuda(visit, folder));
        bool takes_relative = doctor_is(entry, FIELD_variable, "library_path") &&
                              !doctor_has(entry, FIELD_is_current);
        doctor_flag(entry, FIELD_passed_over,
                    doctor_has(entry, FIELD_holds) && doctor_has(entry, FIELD_relative) &&
                        !takes_relative);
        doctor_flag(entry, FIELD_is_file,
                    !doctor_has(entry, FIELD_exists) &&
                        doctor_search(visit, doctor_get(entry, FIELD_resolved)));
    }
}

static void gather_entries(doctor_visit *visit) {
    bool dlls = strcmp(visit->system, "windows") == 0 ||
                doctor_find(visit->evidence, KIND_want, FIELD_dll, "yes");
    if (*visit->library_path) {
        add_entries(visit, "library_path", visit->library_path);
    } else {
        if (!RN_WINDOWS)
            add_entries(visit, "LD_LIBRARY_PATH", getenv("LD_LIBRARY_PATH"));
        if (dlls)
            add_entries(visit, "PATH", getenv("PATH"));
    }
    DOCTOR_EACH (entry, visit->evidence->first, KIND_entry) {
        const char *resolved = doctor_get(entry, FIELD_resolved);
        if (doctor_has(entry, FIELD_passed_over))
            look_in(visit, entry, resolved);
        if (doctor_has(entry, FIELD_is_file))
            look_in(visit, entry, doctor_folder_of(visit->evidence, resolved));
        if (doctor_has(entry, FIELD_exists))
            look_near(visit, entry);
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

/* For a variable that should name a toolkit. */
static void follow_variable(doctor_visit *visit, doctor_fact *variable) {
    const char *folder = doctor_get(variable, FIELD_value);
    doctor_flag(variable, FIELD_names_toolkit, true);
    doctor_flag(variable, FIELD_exists, doctor_is_folder(folder));
    if (!doctor_is_folder(folder))
        return;
    const doctor_fact *toolkit = NULL;
    for (size_t i = 0; i < RN_COUNT(toolkit_files) && !toolkit; i++)
        toolkit =
            add_toolkits(visit->evidence, doctor_search_near(visit, folder, toolkit_files[i]));
    doctor_set(variable, FIELD_toolkit, doctor_get(toolkit, FIELD_folder));
    doctor_set(variable, FIELD_toolkit_version, doctor_get(toolkit, FIELD_version));
    doctor_flag(variable, FIELD_another_major,
                toolkit && doctor_has(visit->machine, FIELD_toolkit) &&
                    doctor_number(toolkit, FIELD_version) !=
                        doctor_number(visit->machine, FIELD_toolkit_version));
    if (cli_is_among(rn_path_file_name(doctor_resolve(visit, folder)), "bin|lib|lib64"))
        doctor_set(variable, FIELD_parent,
                   doctor_folder_of(visit->evidence, doctor_resolve(visit, folder)));
    if (doctor_is(variable, FIELD_name, "CUDA_HOME")) {
        doctor_set(visit->machine, FIELD_home, doctor_get(toolkit, FIELD_folder));
        doctor_set(visit->machine, FIELD_home_version, doctor_get(toolkit, FIELD_version));
    }
}

/* CUDA's list ends at the first entry that is neither a number nor a GPU's identity. */
static bool hides_every_gpu(const char *mask) {
    mask += strspn(mask, " ");
    return !strspn(mask, "0123456789") && !doctor_starts(mask, "GPU-") &&
           !doctor_starts(mask, "MIG-");
}

static void gather_variables(doctor_visit *visit) {
    for (char *const *at = doctor_host_variables(); *at; at++) {
        size_t length = strcspn(*at, "=");
        const char *name = doctor_format(visit->evidence, "%.*s", (int)length, *at);
        if (!(*at)[length] || !matters(name))
            continue;
        const char *value = *at + length + 1;
        doctor_fact *variable = doctor_add(visit->evidence, KIND_variable);
        doctor_set(variable, FIELD_name, name);
        doctor_set(variable, FIELD_value, value);
        if (*value && (cli_is_among(name, "cuda_home|cuda_path|cuda_root") ||
                       doctor_starts(name, "CUDA_PATH_V")))
            follow_variable(visit, variable);
        if (strcmp(name, "CUDA_VISIBLE_DEVICES") != 0)
            continue;
        doctor_setf(visit->machine, FIELD_mask, "CUDA_VISIBLE_DEVICES=\"%s\"", value);
        doctor_flag(visit->machine, FIELD_mask_is_void, hides_every_gpu(value));
        doctor_flag(visit->machine, FIELD_masked,
                    !doctor_has(visit->machine, FIELD_gpus) &&
                        (hides_every_gpu(value) || doctor_has(visit->machine, FIELD_unmasked)));
    }
}

void doctor_gather_installs(doctor_visit *visit) {
    gather_toolkits(visit);
    gather_variables(visit);
    gather_entries(visit);
}
