/* Evidence of each library: what a session made of it, or else what its files show. */
#include <stdlib.h>
#include <string.h>

#include "base/platform/file.h"
#include "cli/commands/doctor/gather.h"

#define CUDA_LIBRARIES "cuda,cublas,cudnn,curand,nvrtc"

/* A library that kills the probe is left out of the next one, so the rest is still seen. */
static void probe_until_done(doctor_visit *visit, doctor_evidence *found, doctor_job *job) {
    for (;;) {
        const doctor_fact *crash = doctor_run(job, found);
        if (!crash)
            crash = doctor_seek(found->first, "crash");
        if (!crash)
            return;
        const char *library = doctor_get(crash, "library");
        bool is_new = *library && !doctor_find(visit->evidence, "crash", "library", library);
        doctor_merge(doctor_add(visit->evidence, "crash"), crash);
        if (!is_new)
            return;
        job->disable = doctor_format(visit->evidence, "%s,%s", job->disable, library);
        doctor_release(found);
    }
}

static size_t count_gpus(const doctor_evidence *evidence) {
    size_t count = 0;
    DOCTOR_EACH (device, evidence->first, "device")
        count += doctor_is(device, "type", "GPU");
    return count;
}

static void count_unmasked(doctor_visit *visit, doctor_job job) {
    doctor_evidence found = {0};
    job.probe = doctor_probe_unmasked;
    if (!doctor_run(&job, &found) && count_gpus(&found) > count_gpus(visit->evidence))
        doctor_setf(visit->machine, "unmasked", "%zu", count_gpus(&found));
    doctor_release(&found);
}

static void take_session(doctor_visit *visit, const doctor_evidence *found) {
    static const char *const kinds[] = {"device", "op", "warning"};
    for (size_t i = 0; i < RN_COUNT(kinds); i++)
        DOCTOR_EACH (told, found->first, kinds[i]) {
            doctor_fact *fact = doctor_add(visit->evidence, kinds[i]);
            doctor_merge(fact, told);
            doctor_read_reason(fact);
        }
    if (count_gpus(visit->evidence))
        doctor_setf(visit->machine, "gpus", "%zu", count_gpus(visit->evidence));
}

/* ---- One library ---- */

typedef struct survey {
    doctor_visit *visit;
    const doctor_family *family;
    doctor_fact *library, *files;
} survey;

static const doctor_fact *file_at(const survey *s, const char *path) {
    for (const doctor_fact *file = s->files; file; file = file->next)
        if (doctor_is(file, "path", path))
            return file;
    return NULL;
}

/* For a copy that was never asked. It is given the parts beside it, whatever the search path is. */
static void ask_version(const survey *s, doctor_fact *copy) {
    doctor_fact *file = doctor_new(s->visit->evidence, "file");
    doctor_merge(file, file_at(s, doctor_get(copy, "path")));
    doctor_flag(file, "on_path", false);
    if (doctor_is(file, "file", "libcudnn.so.9")) /* which it loads only when asked */
        doctor_setf(file, "needs", "%s libcudnn_graph.so.9", doctor_get(file, "needs"));
    doctor_examine(s->visit, file);
    doctor_set(copy, "version", doctor_get(file, "version"));
    doctor_set(copy, "really", doctor_get(file, "really"));
}

/* The loader never starts a driver that lacks a symbol, but a program that asks for less does. */
static void try_starting(const survey *s, const doctor_fact *driver) {
    doctor_evidence found = {0};
    doctor_job job = {.visit = s->visit, .probe = doctor_probe_start, .file = driver};
    const doctor_fact *failure = doctor_run(&job, &found);
    if (!failure)
        failure = doctor_seek(found.first, "start");
    if (failure && !doctor_has(failure, "unstarted")) {
        doctor_fact *start = doctor_add(s->visit->evidence, "start");
        doctor_merge(start, failure);
        doctor_merge(start, driver);
        doctor_set(start, "symbol", "");
        doctor_set(start, "switch", ""); /* runnel is safe without being told to avoid it */
    }
    doctor_release(&found);
}

static doctor_fact *add_copy(const survey *s, const doctor_fact *told, const doctor_fact *file) {
    doctor_fact *copy = doctor_add(s->visit->evidence, "copy");
    doctor_describe_family(copy, s->family);
    doctor_merge(copy, told);
    doctor_merge(copy, file);
    doctor_read_reason(copy);
    if (doctor_is(s->library, "status", "ok") && !doctor_is(copy, "status", "ok")) {
        doctor_set(copy, "instead", doctor_get(s->library, "path"));
        doctor_set(copy, "instead_version", doctor_get(s->library, "version"));
        doctor_flag(copy, "same_name",
                    doctor_is(copy, "file", rn_path_file_name(doctor_get(s->library, "path"))));
    }
    bool is_hidden = doctor_is(copy, "status", "shadowed") && doctor_has(copy, "same_name");
    if (is_hidden || doctor_has(copy, "symbol"))
        ask_version(s, copy);
    bool is_vital = *s->family->work && strcmp(s->family->name, "openblas") != 0;
    doctor_flag(copy, "minor", !is_vital || doctor_is(s->library, "status", "ok"));
    if (!*s->family->work)
        doctor_set(copy, "loss", " runnel does not need it.");
    else if (!doctor_has(copy, "minor"))
        doctor_set(copy, "loss", doctor_get(s->library, "loss"));
    if (*s->family->work)
        doctor_set(copy, "switch", s->family->name);
    return copy;
}

/* "no a, b or c in library_path": what the loader wanted, and which file comes nearest. */
static void explain_absence(const survey *s) {
    const char *reason = doctor_get(s->library, "reason");
    doctor_fact *nearest = s->files;
    for (doctor_fact *file = s->files; file; file = file->next) {
        const char *name = doctor_get(file, doctor_has(file, "own_name") ? "own_name" : "file");
        const char *at = strstr(reason, name);
        if (at && strchr(" ,", at[strlen(name)])) {
            doctor_set(s->library, "link_name", name);
            nearest = file;
            break;
        }
        if (!doctor_has(nearest, "version"))
            nearest = file;
    }
    if (!nearest)
        return;
    doctor_examine(s->visit, nearest);
    doctor_set_other(s->library, nearest);
}

static void take_from_session(const survey *s, const doctor_evidence *found) {
    const char *name = s->family->name;
    doctor_fact *crash = doctor_find(s->visit->evidence, "crash", "library", name);
    if (crash) {
        doctor_set(crash, "status", "broken");
        doctor_setf(crash, "reason", "it %s %s", doctor_has(crash, "hung") ? "hung" : "crashed",
                    doctor_get(crash, "doing"));
        doctor_merge(s->library, crash);
        add_copy(s, crash, file_at(s, doctor_get(crash, "path")));
        return;
    }
    doctor_merge(s->library, doctor_find(found, "library", "library", name));
    DOCTOR_EACH (told, found->first, "copy") {
        if (!doctor_is(told, "library", name))
            continue;
        doctor_fact *copy = add_copy(s, told, file_at(s, doctor_get(told, "path")));
        if (strcmp(name, "cuda") == 0 && doctor_has(copy, "symbol"))
            try_starting(s, copy);
        /* The loader has no quarrel with a driver that shows no GPU, but the user has. */
        if (strcmp(name, "cuda") == 0 && doctor_is(copy, "status", "ok") &&
            !doctor_has(s->visit->machine, "gpus") &&
            !doctor_find(found, "warning", "skipped", "yes"))
            doctor_set(copy, "code", "100");
    }
    if (doctor_is(s->library, "status", "missing"))
        explain_absence(s);
}

static bool is_faulty(const doctor_fact *file) {
    static const char *const signs[] = {"flaw",   "really", "damaged", "absent",
                                        "reason", "ending", "hung"};
    for (size_t i = 0; i < RN_COUNT(signs); i++)
        if (doctor_has(file, signs[i]))
            return true;
    return false;
}

/* libx.so and libx.so.1.2.3 only repeat libx.so.1, which is the name that programs ask for. */
static bool is_alias(const survey *s, const doctor_fact *file) {
    if (doctor_has(file, "really") || doctor_is(file, "file", doctor_get(file, "own_name")))
        return false;
    if (doctor_ends(doctor_get(file, "file"), ".so"))
        return true;
    for (const doctor_fact *other = s->files; other; other = other->next)
        if (doctor_is(other, "real_path", doctor_get(file, "real_path")) &&
            doctor_is(other, "file", doctor_get(file, "own_name")))
            return true;
    return false;
}

/* For what no session opens. Like the loader, it stops at the first copy that works. */
static void take_from_files(const survey *s) {
    doctor_fact *shown = NULL;
    for (doctor_fact *file = s->files; file; file = file->next) {
        if (is_alias(s, file))
            continue;
        bool is_hidden = doctor_is(shown, "status", "ok");
        if (!is_hidden)
            doctor_examine(s->visit, file);
        doctor_set(file, "status", is_faulty(file) ? "broken" : is_hidden ? "shadowed" : "ok");
        if (!doctor_has(file, "reason"))
            doctor_set(file, "reason", doctor_get(file, "flaw"));
        if (!shown || doctor_is(file, "status", "ok"))
            shown = file;
    }
    doctor_merge(s->library, shown);
    if (!shown)
        doctor_set(s->library, "status", "missing");
    for (doctor_fact *file = s->files; file; file = file->next)
        if (doctor_has(file, "status"))
            add_copy(s, NULL, file);
}

/* LD_LIBRARY_PATH outranks a library's own folder when the system looks for its parts. */
static void find_stranger(const survey *s, const char *parts) {
    doctor_evidence *evidence = s->visit->evidence;
    const doctor_fact *own = file_at(s, doctor_get(s->library, "path"));
    if (!own || !doctor_is(s->library, "status", "ok"))
        return;
    const char *home = doctor_folder_of(evidence, doctor_get(own, "real_path"));
    doctor_fact *seen = doctor_new(evidence, "names");
    for (const doctor_fact *part = doctor_search(s->visit, parts); part; part = part->next) {
        if (doctor_is(part, "origin", "$LD_LIBRARY_PATH") &&
            !doctor_has(seen, doctor_get(part, "file")) &&
            doctor_number(part, "version") == doctor_number(own, "version") &&
            !doctor_is(part, "folder", doctor_get(own, "folder")) &&
            strcmp(doctor_folder_of(evidence, doctor_get(part, "real_path")), home) != 0) {
            doctor_set(s->library, "stranger", doctor_get(part, "path"));
            doctor_set(s->library, "stranger_folder", doctor_get(part, "folder"));
            return;
        }
        doctor_flag(seen, doctor_get(part, "file"), true);
    }
}

static void survey_library(doctor_visit *visit, const doctor_family *family,
                           const doctor_evidence *found) {
    survey s = {visit, family, doctor_add(visit->evidence, "library"), NULL};
    bool is_cuda = strcmp(family->name, "openblas") != 0;
    doctor_describe_family(s.library, family);
    if (*family->work && is_cuda)
        doctor_setf(s.library, "loss", " Without it, %s run on the CPU.", family->work);
    if (strcmp(visit->system, "macos") != 0)
        s.files = doctor_search_family(visit, family->stem, strcmp(visit->system, "windows") == 0);
    if (*family->work && (visit->can_load_cuda || !is_cuda))
        take_from_session(&s, found);
    else
        take_from_files(&s);
    if (!doctor_has(s.library, "status")) {
        doctor_set(s.library, "status", "broken");
        doctor_set(s.library, "reason", "it could not be probed");
    }
    if (strcmp(family->name, "cublas") == 0)
        find_stranger(&s, "libcublasLt.so.*");
    if (strcmp(family->name, "cudnn") == 0)
        find_stranger(&s, "libcudnn_*");
    if (s.files && is_cuda)
        doctor_flag(visit->machine, "has_cuda_files", true);
    for (const doctor_fact *file = s.files; file && family == doctor_families; file = file->next)
        if (!strstr(doctor_get(file, "path"), "/stubs/"))
            doctor_flag(visit->machine, "has_driver_file", true);
}

void doctor_gather_libraries(doctor_visit *visit) {
    doctor_evidence found = {0};
    doctor_job job = {.visit = visit, .probe = doctor_probe_session, .disable = visit->disable};
    if (!visit->can_load_cuda)
        job.disable = doctor_format(visit->evidence, "%s," CUDA_LIBRARIES, visit->disable);
    probe_until_done(visit, &found, &job);
    take_session(visit, &found);
    if (getenv("CUDA_VISIBLE_DEVICES"))
        count_unmasked(visit, job);
    for (const doctor_family *family = doctor_families; family->name; family++)
        survey_library(visit, family, &found);
    doctor_release(&found);
}
