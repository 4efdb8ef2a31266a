/* Gathering evidence into facts. Nothing here judges the evidence or changes the machine. */
#ifndef CLI_COMMANDS_DOCTOR_GATHER_H
#define CLI_COMMANDS_DOCTOR_GATHER_H

#include <stdio.h>

#include "cli/commands/doctor/families.h"

/* The options and the state of one `runnel doctor` command. */
typedef struct doctor_context {
    doctor_evidence *evidence;
    doctor_fact *machine;
    rn_options *options;
    const char *system, *root, *library_path, *disable; /* "" where not given */
    double time_limit;                                  /* in seconds, for each step of a probe */
    bool can_load_cuda; /* the system is the running one, and can have CUDA */
} doctor_context;

/* Call these in this order, because each may read what the earlier ones found. */
void doctor_gather_libraries(doctor_context *context);
void doctor_gather_want(doctor_context *context, const char *file);
void doctor_gather_installs(doctor_context *context);
void doctor_gather_machine(doctor_context *context);

/* ---- Files (files.c) ---- */

/* Returns a list, outside the evidence, with a fact for each match of rn_library_find; or NULL. */
doctor_fact *doctor_search(doctor_context *context, const char *pattern);
/* Likewise, in the folders that the user may have meant when writing `entry` in a search path. */
doctor_fact *doctor_search_near(doctor_context *context, const char *entry, const char *pattern);
/* Likewise, for every version of a library, as DLLs or as .so files. */
doctor_fact *doctor_search_family(doctor_context *context, const char *stem, bool dlls);
bool doctor_is_folder(const char *path);
/* Returns whether a folder's path has "cuda" or "CUDA" in it. */
bool doctor_mentions_cuda(const char *folder);
/* Returns the absolute path, with every link followed. */
const char *doctor_resolve(doctor_context *context, const char *path);
/* Loads an undamaged file in a child process, and sets `reason` or `version`. If a dependency is at
 * fault, it sets `absent` or `damaged` instead. */
void doctor_examine(doctor_context *context, doctor_fact *file);

/* Sets other_path, other_file and so on, which describe the file found in place of a missing
 * one. */
void doctor_set_other(doctor_fact *fact, const doctor_fact *other);
/* Parses a `reason` from the loader or the system into `code`, `symbol`, `absent` and the like. */
void doctor_read_reason(doctor_fact *fact);

/* ---- Probes (child.c, probes.c) ---- */

/* A probe with its arguments. */
typedef struct doctor_request {
    const doctor_context *context;
    void (*probe)(const struct doctor_request *request, FILE *out);
    const char *disable;     /* for doctor_probe_session */
    const doctor_fact *file; /* for doctor_probe_file and doctor_probe_start */
} doctor_request;

/* Runs the probe in a child process, and adds what it reports to `found`. If the child died or
 * hung, this returns a fact with `ending` or `hung`, its last `output`, and the fields of its last
 * step. */
doctor_fact *doctor_run_child(const doctor_request *request, doctor_evidence *found);
/* Runs the probe in this process. The child calls it. */
void doctor_run_probe(const doctor_request *request, FILE *out);

/* Sends a fact from a probe to the parent. A fact of the kind `step` restarts the time limit. */
void doctor_send(FILE *out, const doctor_fact *fact);

/* Reports each library, copy, device, op and warning of a session. */
void doctor_probe_session(const doctor_request *request, FILE *out);
/* Reports each device that there would be without CUDA_VISIBLE_DEVICES. */
void doctor_probe_unmasked(const doctor_request *request, FILE *out);
/* Reports a "load", with its `reason`, `version` or `code`. */
void doctor_probe_file(const doctor_request *request, FILE *out);
/* Reports a "start", with its `code`, if the file's cuInit fails. */
void doctor_probe_start(const doctor_request *request, FILE *out);

#endif
