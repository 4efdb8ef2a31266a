/* What the doctor needs from the operating system, beyond base/platform and cli/io. */
#ifndef CLI_COMMANDS_DOCTOR_HOST_H
#define CLI_COMMANDS_DOCTOR_HOST_H

#include <stdio.h>

#include "cli/commands/doctor/gather.h"

/* Returns "linux", "macos" or "windows". */
const char *doctor_host_system(void);
/* Returns the environment as "NAME=value" strings, with a NULL after the last. */
char *const *doctor_host_variables(void);
/* Returns the limit on this process's address space in bytes, or 0 if there is none. */
uint64_t doctor_host_address_limit(void);
/* Adds a "card" for each NVIDIA GPU, on a system that does not show them as files. */
void doctor_host_cards(doctor_evidence *evidence);

/* Returns a symbolic link's target, or "". */
const char *doctor_read_link(doctor_evidence *evidence, const char *path);
/* Opens and closes a device file, and sets `mode`, `group` and `access`. The last is "ok",
 * "absent", "denied" (by the file's mode), "forbidden" (in spite of its mode), or the system's
 * error. */
void doctor_try_device(const char *path, doctor_fact *fact);

/* ---- Child processes ---- */

typedef struct doctor_child {
    intptr_t process, output;
    intptr_t job_object; /* on Windows, this keeps it from outliving the doctor */
} doctor_child;

/* Runs the probe in a child process that leaves no core dump. doctor_child_read returns its facts,
 * mixed with its stdout and stderr. Returns 0, or a value of errno. */
int doctor_child_start(doctor_child *child, const doctor_request *request);
/* On Windows a child is the program started again. In such a child, this runs the probe and exits.
 * Otherwise it returns. */
void doctor_child_serve(const doctor_context *context);
/* Appends some of the child's output. Returns false at its end, or once the clock is past
 * `deadline`. */
bool doctor_child_read(doctor_child *child, double deadline, rn_text *output);
/* Kills the child if it still runs, and describes its end, such as "signal 11 (Segmentation
 * fault)". */
rn_label doctor_child_finish(doctor_child *child);

#endif
