/* Evidence of each library: what a session reported of it, or else what its files show. */
#include <stdlib.h>
#include <string.h>

#include "base/platform/file.h"
#include "cli/commands/doctor/gather.h"

#define CUDA_LIBRARIES "cuda,cublas,cudnn,curand,nvrtc"

/* A library that kills the probe is left out of the next one, so the rest is still seen. */
static void probe_until_done(doctor_context *context, doctor_evidence *found,
                             doctor_request *request) {
    for (;;) {
        const doctor_fact *crash = doctor_run_child(request, found);
        if (!crash)
            crash = doctor_seek(found->first, KIND_crash);
        if (!crash)
            return;
        const char *library = doctor_get(crash, FIELD_library);
        bool is_new =
            *library && !doctor_find(context->evidence, KIND_crash, FIELD_library, library);
        doctor_merge(doctor_add(context->evidence, KIND_crash), crash);
        if (!is_new)
            return;
        request->disable = doctor_format(context->evidence, "%s,%s", request->disable, library);
        doctor_release(found);
    }
}

static size_t count_gpus(const doctor_evidence *evidence) {
    size_t count = 0;
    DOCTOR_EACH(device, evidence->first, KIND_device)
        count += doctor_is(device, FIELD_type, "GPU");
    return count;
}

static void count_unmasked(doctor_context *context, doctor_request request) {
    doctor_evidence found = {0};
    request.probe = doctor_probe_unmasked;
    if (!doctor_run_child(&request, &found) && count_gpus(&found) > count_gpus(context->evidence))
        doctor_setf(context->machine, FIELD_unmasked, "%zu", count_gpus(&found));
    doctor_release(&found);
}

static void take_session(doctor_context *context, const doctor_evidence *found) {
    static const doctor_kind kinds[] = {KIND_device, KIND_op, KIND_warning};
    for (size_t i = 0; i < RN_COUNT(kinds); i++)
        DOCTOR_EACH(reported, found->first, kinds[i]) {
            doctor_fact *fact = doctor_add(context->evidence, kinds[i]);
            doctor_merge(fact, reported);
            doctor_read_reason(fact);
        }
    if (count_gpus(context->evidence))
        doctor_setf(context->machine, FIELD_gpus, "%zu", count_gpus(context->evidence));
}

/* ---- One library ---- */

typedef struct survey {
    doctor_context *context;
    const doctor_family *family;
    doctor_fact *library, *files;
} survey;

static const doctor_fact *file_at(const survey *s, const char *path) {
    for (const doctor_fact *file = s->files; file; file = file->next)
        if (doctor_is(file, FIELD_path, path))
            return file;
    return NULL;
}

/* Gets the version of a copy that the session never loaded. Its dependencies are taken from its own
 * folder, whatever the search path says. */
static void ask_version(const survey *s, doctor_fact *copy) {
    doctor_fact *file = doctor_new(s->context->evidence, KIND_file);
    doctor_merge(file, file_at(s, doctor_get(copy, FIELD_path)));
    doctor_flag(file, FIELD_on_path, false);
    if (doctor_is(file, FIELD_file, "libcudnn.so.9")) /* cuDNN 9 loads this part lazily */
        doctor_setf(file, FIELD_needs, "%s libcudnn_graph.so.9", doctor_get(file, FIELD_needs));
    doctor_examine(s->context, file);
    doctor_set(copy, FIELD_version, doctor_get(file, FIELD_version));
    doctor_set(copy, FIELD_really, doctor_get(file, FIELD_really));
}

/* runnel's loader never starts a driver that lacks a symbol, but a program that needs fewer
 * would. */
static void try_starting(const survey *s, const doctor_fact *driver) {
    doctor_evidence found = {0};
    doctor_request request = {.context = s->context, .probe = doctor_probe_start, .file = driver};
    const doctor_fact *failure = doctor_run_child(&request, &found);
    if (!failure)
        failure = doctor_seek(found.first, KIND_start);
    if (failure && !doctor_has(failure, FIELD_unstarted)) {
        doctor_fact *start = doctor_add(s->context->evidence, KIND_start);
        doctor_merge(start, failure);
        doctor_merge(start, driver);
        doctor_set(start, FIELD_symbol, "");
        doctor_set(start, FIELD_switch, ""); /* runnel avoids it without --disable */
    }
    doctor_release(&found);
}

/* A copy's fault is `minor` if runnel does not depend on it. `loss` says what the fault costs, and
 * `switch` is the name to give to --disable. */
static doctor_fact *add_copy(const survey *s, const doctor_fact *reported,
                             const doctor_fact *file) {
    doctor_fact *copy = doctor_add(s->context->evidence, KIND_copy);
    doctor_describe_family(copy, s->family);
    doctor_merge(copy, reported);
    doctor_merge(copy, file);
    doctor_read_reason(copy);
    if (doctor_is(s->library, FIELD_status, "ok") && !doctor_is(copy, FIELD_status, "ok")) {
        doctor_set(copy, FIELD_instead, doctor_get(s->library, FIELD_path));
        doctor_set(copy, FIELD_instead_version, doctor_get(s->library, FIELD_version));
        doctor_flag(
            copy, FIELD_same_name,
            doctor_is(copy, FIELD_file, rn_path_file_name(doctor_get(s->library, FIELD_path))));
    }
    bool is_hidden = doctor_is(copy, FIELD_status, "shadowed") && doctor_has(copy, FIELD_same_name);
    if (is_hidden || doctor_has(copy, FIELD_symbol))
        ask_version(s, copy);
    bool is_vital = *s->family->work && strcmp(s->family->name, "openblas") != 0;
    doctor_flag(copy, FIELD_minor, !is_vital || doctor_is(s->library, FIELD_status, "ok"));
    if (!*s->family->work)
        doctor_set(copy, FIELD_loss, " runnel does not need it.");
    else if (!doctor_has(copy, FIELD_minor))
        doctor_set(copy, FIELD_loss, doctor_get(s->library, FIELD_loss));
    if (*s->family->work)
        doctor_set(copy, FIELD_switch, s->family->name);
    return copy;
}

/* Finds the file that is nearest to a missing library. The loader's reason lists the names that it
 * tried, as in "no a, b or c in library_path". */
static void explain_absence(const survey *s) {
    const char *reason = doctor_get(s->library, FIELD_reason);
    doctor_fact *nearest = s->files;
    for (doctor_fact *file = s->files; file; file = file->next) {
        const char *name =
            doctor_get(file, doctor_has(file, FIELD_own_name) ? FIELD_own_name : FIELD_file);
        const char *at = strstr(reason, name);
        if (at && strchr(" ,", at[strlen(name)])) {
            doctor_set(s->library, FIELD_link_name, name);
            nearest = file;
            break;
        }
        if (!doctor_has(nearest, FIELD_version))
            nearest = file;
    }
    if (!nearest)
        return;
    doctor_examine(s->context, nearest);
    doctor_set_other(s->library, nearest);
}

static void take_from_session(const survey *s, const doctor_evidence *found) {
    const char *name = s->family->name;
    doctor_fact *crash = doctor_find(s->context->evidence, KIND_crash, FIELD_library, name);
    if (crash) {
        doctor_set(crash, FIELD_status, "broken");
        doctor_setf(crash, FIELD_reason, "it %s %s",
                    doctor_has(crash, FIELD_hung) ? "hung" : "crashed",
                    doctor_get(crash, FIELD_doing));
        doctor_merge(s->library, crash);
        add_copy(s, crash, file_at(s, doctor_get(crash, FIELD_path)));
        return;
    }
    doctor_merge(s->library, doctor_find(found, KIND_library, FIELD_library, name));
    DOCTOR_EACH(reported, found->first, KIND_copy) {
        if (!doctor_is(reported, FIELD_library, name))
            continue;
        doctor_fact *copy = add_copy(s, reported, file_at(s, doctor_get(reported, FIELD_path)));
        if (strcmp(name, "cuda") == 0 && doctor_has(copy, FIELD_symbol))
            try_starting(s, copy);
        /* The loader accepts a driver that shows no GPU, but for the user that is
         * CUDA_ERROR_NO_DEVICE. */
        if (strcmp(name, "cuda") == 0 && doctor_is(copy, FIELD_status, "ok") &&
            !doctor_has(s->context->machine, FIELD_gpus) &&
            !doctor_find(found, KIND_warning, FIELD_skipped, "yes")) {
            doctor_set(copy, FIELD_code, "100");
            doctor_flag(copy, FIELD_minor, false);
        }
    }
    if (doctor_is(s->library, FIELD_status, "missing"))
        explain_absence(s);
}

static bool is_faulty(const doctor_fact *file) {
    static const doctor_field signs[] = {FIELD_flaw,   FIELD_really, FIELD_damaged, FIELD_absent,
                                         FIELD_reason, FIELD_ending, FIELD_hung};
    for (size_t i = 0; i < RN_COUNT(signs); i++)
        if (doctor_has(file, signs[i]))
            return true;
    return false;
}

/* libx.so and libx.so.1.2.3 are only aliases of libx.so.1, which is the name that programs ask
 * for. */
static bool is_alias(const survey *s, const doctor_fact *file) {
    if (doctor_has(file, FIELD_really) ||
        doctor_is(file, FIELD_file, doctor_get(file, FIELD_own_name)))
        return false;
    if (doctor_ends(doctor_get(file, FIELD_file), ".so"))
        return true;
    for (const doctor_fact *other = s->files; other; other = other->next)
        if (doctor_is(other, FIELD_real_path, doctor_get(file, FIELD_real_path)) &&
            doctor_is(other, FIELD_file, doctor_get(file, FIELD_own_name)))
            return true;
    return false;
}

/* Examines a library that no session opens. Like the loader, it stops at the first copy that
 * works. */
static void take_from_files(const survey *s) {
    doctor_fact *shown = NULL;
    for (doctor_fact *file = s->files; file; file = file->next) {
        if (is_alias(s, file))
            continue;
        bool is_hidden = doctor_is(shown, FIELD_status, "ok");
        if (!is_hidden)
            doctor_examine(s->context, file);
        doctor_set(file, FIELD_status, is_faulty(file) ? "broken" : is_hidden ? "shadowed" : "ok");
        if (!doctor_has(file, FIELD_reason))
            doctor_set(file, FIELD_reason, doctor_get(file, FIELD_flaw));
        if (!shown || doctor_is(file, FIELD_status, "ok"))
            shown = file;
    }
    doctor_merge(s->library, shown);
    if (!shown)
        doctor_set(s->library, FIELD_status, "missing");
    for (doctor_fact *file = s->files; file; file = file->next)
        if (doctor_has(file, FIELD_status))
            add_copy(s, NULL, file);
}

static bool is_first_of_its_name(const doctor_fact *files, const doctor_fact *file) {
    while (!doctor_is(files, FIELD_file, doctor_get(file, FIELD_file)))
        files = files->next;
    return files == file;
}

/* The system searches LD_LIBRARY_PATH for a library's parts before the library's own folder. So it
 * may find a `stranger`: a part from another installation. */
static void find_stranger(const survey *s, const char *parts) {
    doctor_evidence *evidence = s->context->evidence;
    const doctor_fact *own = file_at(s, doctor_get(s->library, FIELD_path));
    if (!own || !doctor_is(s->library, FIELD_status, "ok"))
        return;
    const char *home = doctor_folder_of(evidence, doctor_get(own, FIELD_real_path));
    const doctor_fact *found = doctor_search(s->context, parts);
    for (const doctor_fact *part = found; part; part = part->next) {
        if (doctor_is(part, FIELD_origin, "$LD_LIBRARY_PATH") &&
            is_first_of_its_name(found, part) &&
            doctor_number(part, FIELD_version) == doctor_number(own, FIELD_version) &&
            !doctor_is(part, FIELD_folder, doctor_get(own, FIELD_folder)) &&
            strcmp(doctor_folder_of(evidence, doctor_get(part, FIELD_real_path)), home) != 0) {
            doctor_set(s->library, FIELD_stranger, doctor_get(part, FIELD_path));
            doctor_set(s->library, FIELD_stranger_folder, doctor_get(part, FIELD_folder));
            return;
        }
    }
}

static void survey_library(doctor_context *context, const doctor_family *family,
                           const doctor_evidence *found) {
    survey s = {context, family, doctor_add(context->evidence, KIND_library), NULL};
    bool is_cuda = strcmp(family->name, "openblas") != 0;
    doctor_describe_family(s.library, family);
    if (*family->work && is_cuda)
        doctor_setf(s.library, FIELD_loss, " Without it, %s run on the CPU.", family->work);
    if (strcmp(context->system, "macos") != 0)
        s.files =
            doctor_search_family(context, family->stem, strcmp(context->system, "windows") == 0);
    if (*family->work && (context->can_load_cuda || !is_cuda))
        take_from_session(&s, found);
    else
        take_from_files(&s);
    if (!doctor_has(s.library, FIELD_status)) {
        doctor_set(s.library, FIELD_status, "broken");
        doctor_set(s.library, FIELD_reason, "it could not be probed");
    }
    if (strcmp(family->name, "cublas") == 0)
        find_stranger(&s, "libcublasLt.so.*");
    if (strcmp(family->name, "cudnn") == 0)
        find_stranger(&s, "libcudnn_*");
    if (s.files && is_cuda)
        doctor_flag(context->machine, FIELD_has_cuda_files, true);
    for (const doctor_fact *file = s.files; file && family == doctor_families; file = file->next)
        if (!strstr(doctor_get(file, FIELD_path), "/stubs/"))
            doctor_flag(context->machine, FIELD_has_driver_file, true);
}

void doctor_gather_libraries(doctor_context *context) {
    doctor_evidence found = {0};
    doctor_request request = {
        .context = context, .probe = doctor_probe_session, .disable = context->disable};
    if (!context->can_load_cuda)
        request.disable = doctor_format(context->evidence, "%s," CUDA_LIBRARIES, context->disable);
    probe_until_done(context, &found, &request);
    take_session(context, &found);
    if (getenv("CUDA_VISIBLE_DEVICES"))
        count_unmasked(context, request);
    for (const doctor_family *family = doctor_families; family->name; family++)
        survey_library(context, family, &found);
    doctor_release(&found);
}
