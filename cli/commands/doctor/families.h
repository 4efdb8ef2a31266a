/* The libraries that the doctor knows, and what a library's file name tells. */
#ifndef CLI_COMMANDS_DOCTOR_FAMILIES_H
#define CLI_COMMANDS_DOCTOR_FAMILIES_H

#include "cli/commands/doctor/evidence.h"

typedef enum doctor_versioning {
    DOCTOR_NO_CALL,
    DOCTOR_BY_PROPERTY, /* f(which, &number), for each of three */
    DOCTOR_BY_PAIR,     /* f(&major, &minor) */
    DOCTOR_AS_CUDA,     /* f(&number): 12040 is 12.4 */
    DOCTOR_AS_NCCL      /* f(&number): 22105 is 2.21.5 */
} doctor_versioning;

/* One library in all its versions. */
typedef struct doctor_family {
    const char *name;    /* as in the option `disable` and the report */
    const char *stem;    /* of its files: "cublasLt" */
    const char *title;   /* in a sentence */
    const char *work;    /* what runnel uses it for; "" if it does not */
    const char *package; /* pip's, without "nvidia-" and the version of CUDA; "" if none */
    const char *function;
    doctor_versioning versioning;
} doctor_family;

/* runnel's own come first. It ends with a zeroed row. */
extern const doctor_family doctor_families[];

/* That of a file, or NULL. */
const doctor_family *doctor_family_of(doctor_evidence *evidence, const char *file);
/* Sets `library`, `title`, `work` and `package`. */
void doctor_describe_family(doctor_fact *fact, const doctor_family *family);

bool doctor_is_dll(const char *file);
/* With '/' for each separator, for looking into a path and not for showing it. */
const char *doctor_slashed(doctor_evidence *evidence, const char *path);
const char *doctor_folder_of(doctor_evidence *evidence, const char *path);
/* "cusolver" for libcusolver.so.11 and cusolver64_11.dll. */
const char *doctor_stem(doctor_evidence *evidence, const char *file);
/* Matches the files of that stem in every version, and among DLLs those of longer stems too. */
const char *doctor_versions_pattern(doctor_evidence *evidence, const char *stem, bool dlls);
/* "11.2" for libnvrtc.so.11.2 and nvrtc64_112_0.dll; "" if the name has none. */
const char *doctor_version_in_name(doctor_evidence *evidence, const char *file);

#endif
