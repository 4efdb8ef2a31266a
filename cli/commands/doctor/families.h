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

/* A family is one library in all of its versions. */
typedef struct doctor_family {
    const char *name;    /* as in the option `disable` and the report */
    const char *stem;    /* the stem of its file names, such as "cublasLt" */
    const char *title;   /* its name in a sentence */
    const char *work;    /* what runnel uses it for; "" if it does not */
    const char *package; /* pip's, without "nvidia-" and the version of CUDA; "" if none */
    const char *function;
    doctor_versioning versioning;
} doctor_family;

/* The libraries that runnel uses come first. The table ends with a zeroed row. */
extern const doctor_family doctor_families[];

/* Returns the family of a file name, or NULL. */
const doctor_family *doctor_family_of(doctor_evidence *evidence, const char *file);
/* Sets `library`, `title`, `work` and `package`. */
void doctor_describe_family(doctor_fact *fact, const doctor_family *family);

bool doctor_is_dll(const char *file);
/* Returns the path with '/' for every separator. It is for matching, not for display. */
const char *doctor_slashed(doctor_evidence *evidence, const char *path);
const char *doctor_folder_of(doctor_evidence *evidence, const char *path);
/* Returns "cusolver" for both libcusolver.so.11 and cusolver64_11.dll. */
const char *doctor_stem(doctor_evidence *evidence, const char *file);
/* Returns a pattern for every version of that stem. Among DLLs it matches longer stems too. */
const char *doctor_versions_pattern(doctor_evidence *evidence, const char *stem, bool dlls);
/* Returns "11.2" for both libnvrtc.so.11.2 and nvrtc64_112_0.dll, or "" if the name has no
 * version. */
const char *doctor_version_in_name(doctor_evidence *evidence, const char *file);

#endif
