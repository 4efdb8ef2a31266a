/* Gathering evidence into facts. Nothing here judges the evidence or changes the machine. */
#ifndef CLI_COMMANDS_DOCTOR_GATHER_H
#define CLI_COMMANDS_DOCTOR_GATHER_H

#include <stdio.h>

#include "cli/commands/doctor/families.h"

typedef struct doctor_visit {
    doctor_evidence *evidence;
    doctor_fact *machine;
    rn_options *options;
    const char *system, *root, *library_path, *disable; /* "" where not given */
    double time_limit;                                  /* in seconds, for each step of a probe */
    bool can_load_cuda; /* the system is this one, and is one that has CUDA */
} doctor_visit;

/* In the order in which they are called, as each may read what those before it found. */
void doctor_gather_libraries(doctor_visit *visit);
void doctor_gather_want(doctor_visit *visit, const char *file);
void doctor_gather_installs(doctor_visit *visit);
void doctor_gather_machine(doctor_visit *visit);

/* ---- Files (files.c) ---- */

/* A list of its own, with a fact for each match of rn_library_find; NULL if there is none. */
doctor_fact *doctor_search(doctor_visit *visit, const char *pattern);
/* The same, in the folders that a search path may have been meant to name in place of `entry`. */
doctor_fact *doctor_search_near(doctor_visit *visit, const char *entry, const char *pattern);
/* The same, for every version of a library, as DLLs or not. */
doctor_fact *doctor_search_family(doctor_visit *visit, const char *stem, bool dlls);
bool doctor_is_folder(const char *path);
/* Whether a folder's path has "cuda" or "CUDA" in it. */
bool doctor_mentions_cuda(const char *folder);
/* The absolute path, through links. */
const char *doctor_resolve(doctor_visit *visit, const char *path);
/* Loads a sound file in a child process, to set `reason` or `version`; or sets `absent` or
 * `damaged` for what it needs. */
void doctor_examine(doctor_visit *visit, doctor_fact *file);

/* Sets the fields other_path, other_file and so on, for what is there in place of a file. */
void doctor_set_other(doctor_fact *fact, const doctor_fact *other);
/* Sets `code`, `symbol`, `absent` and the like from a `reason` of the loader or the system. */
void doctor_read_reason(doctor_fact *fact);

/* ---- Probes (child.c, probes.c) ---- */

typedef struct doctor_job {
    const doctor_visit *visit;
    void (*probe)(const struct doctor_job *job, FILE *out);
    const char *disable;     /* for doctor_probe_session */
    const doctor_fact *file; /* for doctor_probe_file and doctor_probe_start */
} doctor_job;

/* Runs the probe in a child process, and adds what it reports to `found`. If it died or hung, gives
 * a fact with `ending` or `hung`, its last `output`, and the fields of its last "step". */
doctor_fact *doctor_run(const doctor_job *job, doctor_evidence *found);
/* The child's side of that. */
void doctor_work(const doctor_job *job, FILE *out);

/* For a probe: reports a fact. Its keys and values end with NULL. A "step" restarts the clock. */
void doctor_tell(FILE *out, const doctor_fact *fact);

/* Reports each library, copy, device, op and warning of a session. */
void doctor_probe_session(const doctor_job *job, FILE *out);
/* Reports each device that there would be without CUDA_VISIBLE_DEVICES. */
void doctor_probe_unmasked(const doctor_job *job, FILE *out);
/* Reports a "load", with its `reason`, `version` or `code`. */
void doctor_probe_file(const doctor_job *job, FILE *out);
/* Reports a "start", with its `code`, if the file's cuInit fails. */
void doctor_probe_start(const doctor_job *job, FILE *out);

#endif
