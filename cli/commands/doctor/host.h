/* All that the doctor asks of the operating system, beyond cli/io/system.h. */
#ifndef CLI_COMMANDS_DOCTOR_HOST_H
#define CLI_COMMANDS_DOCTOR_HOST_H

#include <stdio.h>

#include "cli/commands/doctor/gather.h"

/* "linux", "macos" or "windows". */
const char *doctor_host_system(void);
/* Each "NAME=value", ending with NULL. */
char *const *doctor_host_variables(void);
/* The limit on this process's address space in bytes, or 0. */
uint64_t doctor_host_address_limit(void);
/* Adds a "card" for each NVIDIA GPU, on a system that does not show them as files. */
void doctor_host_cards(doctor_evidence *evidence);

/* What a link holds, or "". */
const char *doctor_read_link(doctor_evidence *evidence, const char *path);
/* Opens and closes a device. Sets `access` to ok, absent, denied (by its mode), forbidden (in spite
 * of it) or the error, and `mode` and `group`. */
void doctor_try_device(const char *path, doctor_fact *fact);

/* ---- Child processes ---- */

typedef struct doctor_child {
    intptr_t process, output;
    intptr_t tether; /* on Windows, what keeps it from outliving the doctor */
} doctor_child;

/* Runs doctor_work in a process that leaves no core dump. What that writes, with stdout and stderr,
 * comes from doctor_child_read. Gives 0, or a value of errno. */
int doctor_child_start(doctor_child *child, const doctor_job *job);
/* Where a child starts the program afresh, does its job and ends it. Otherwise returns. */
void doctor_child_serve(const doctor_visit *visit);
/* Adds some of its output. False at the end of that, or once rn_system_seconds() is past
 * `deadline`. */
bool doctor_child_read(doctor_child *child, double deadline, rn_text *output);
/* Kills it if it still runs, and says how it ended: "signal 11 (Segmentation fault)". */
rn_label doctor_child_finish(doctor_child *child);

#endif
