/* Evidence of the file that another program asks for, and of what is there in its place. */
#include <stdlib.h>
#include <string.h>

#include "base/platform/file.h"
#include "cli/commands/doctor/gather.h"

/* Returns the CUDA releases that ship a major version of a library. Not all are numbered as CUDA
 * is. */
static const char *release_with(doctor_evidence *evidence, const char *library, long major) {
    static const struct {
        const char *library;
        long major;
        const char *release;
    } releases[] = {{"cufft", 10, "10 or 11"},
                    {"cufft", 11, "12"},
                    {"cufft", 12, "13"},
                    {"cusolver", 10, "10 or 11.0"},
                    {"cusolver", 11, "11.1 to 12.9"},
                    {"cusolver", 12, "13"},
                    {"cusparse", 10, "10"},
                    {"cusparse", 11, "11"},
                    {"cusparse", 12, "12 or 13"},
                    {"curand", 10, "10 or later"}};
    for (size_t i = 0; i < RN_COUNT(releases); i++)
        if (strcmp(releases[i].library, library) == 0 && releases[i].major == major)
            return releases[i].release;
    bool as_toolkit = major && cli_is_among(library, "cublas|cublaslt|cudart|nvrtc");
    return as_toolkit ? doctor_format(evidence, "%ld", major) : "";
}

/* The system's loader skips a file that is built for another processor, and stops at any other. */
static doctor_fact *choose_copy(doctor_fact *copies) {
    for (doctor_fact *copy = copies; copy; copy = copy->next) {
        const char *flaw = doctor_get(copy, FIELD_flaw);
        if (!strstr(flaw, "-bit") && !strstr(flaw, "processor"))
            return copy;
    }
    return copies;
}

static void take_copies(doctor_context *context, doctor_fact *want, doctor_fact *copies) {
    doctor_fact *chosen = choose_copy(copies);
    doctor_examine(context, chosen);
    doctor_merge(want, chosen);
    for (const doctor_fact *copy = chosen->next; copy; copy = copy->next)
        doctor_append(want, FIELD_hidden, doctor_get(copy, FIELD_path));
}

/* Ranks a substitute. The wanted file under another name is best, and then any undamaged file. */
static int nearness(const doctor_fact *want, const doctor_fact *file) {
    bool is_it =
        rn_equal_ignoring_case(doctor_get(file, FIELD_own_name), doctor_get(want, FIELD_file));
    return 8 * is_it + 4 * !doctor_has(file, FIELD_flaw) + 2 * !doctor_has(file, FIELD_really) +
           doctor_is(file, FIELD_file, doctor_get(file, FIELD_own_name));
}

static void take_relatives(doctor_context *context, doctor_fact *want, const char *stem) {
    doctor_set(want, FIELD_stem, stem);
    doctor_fact *files = doctor_search_family(context, stem, doctor_has(want, FIELD_dll));
    if (!files) {
        files = doctor_search_family(context, stem, !doctor_has(want, FIELD_dll));
        doctor_flag(want, FIELD_other_system, files != NULL);
    }
    doctor_fact *nearest = files;
    for (doctor_fact *file = files; file && doctor_has(want, FIELD_dll); file = file->next)
        if (rn_equal_ignoring_case(doctor_get(file, FIELD_file), doctor_get(want, FIELD_file))) {
            file->next = NULL;
            take_copies(context, want, file); /* Windows ignores the case of a name */
            return;
        }
    for (doctor_fact *file = files; file; file = file->next)
        if (nearness(want, file) > nearness(want, nearest))
            nearest = file;
    if (!nearest)
        return;
    doctor_examine(context, nearest);
    doctor_set_other(want, nearest);
    const char *name = doctor_get(want, FIELD_file),
               *own_name = doctor_get(nearest, FIELD_own_name);
    if (rn_equal_ignoring_case(own_name, name) ||
        (doctor_ends(name, ".so") && doctor_starts(own_name, name)))
        doctor_set(want, FIELD_link_name, name);
    for (const doctor_fact *file = files; file; file = file->next)
        if (!doctor_is(file, FIELD_real_path, doctor_get(nearest, FIELD_real_path)) &&
            doctor_has(file, FIELD_version))
            doctor_append(want, FIELD_more, doctor_get(file, FIELD_path));
}

void doctor_gather_want(doctor_context *context, const char *file) {
    doctor_evidence *evidence = context->evidence;
    const char *name = file + strlen(file);
    while (name > file && !strchr("/\\", name[-1]))
        name--;
    const doctor_family *family = doctor_family_of(evidence, name);
    const char *version = doctor_version_in_name(evidence, name);
    doctor_fact *want = doctor_add(evidence, KIND_want);
    doctor_set(want, FIELD_file, name);
    doctor_set(want, FIELD_wanted_version, version);
    doctor_flag(want, FIELD_dll, doctor_is_dll(name));
    if (family) {
        doctor_describe_family(want, family);
        doctor_set(want, FIELD_work, "");
        doctor_set(want, FIELD_comes_with,
                   release_with(evidence, family->name, strtol(version, NULL, 10)));
    } else {
        doctor_set(want, FIELD_title, doctor_stem(evidence, name));
    }

    doctor_fact *copies = strpbrk(file, RN_PATH_SEPARATORS)
                              ? doctor_search(context, doctor_resolve(context, file))
                              : NULL;
    if (copies)
        doctor_flag(want, FIELD_on_path, true); /* a path needs no search */
    else
        copies = doctor_search(context, name);
    if (copies)
        take_copies(context, want, copies);
    else
        take_relatives(context, want, family ? family->stem : doctor_stem(evidence, name));
}
