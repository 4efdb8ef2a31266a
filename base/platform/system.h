/* What the machine and the process offer. */
#ifndef RN_BASE_PLATFORM_SYSTEM_H
#define RN_BASE_PLATFORM_SYSTEM_H

#include "base/memory.h"

/* The processors that affinity and the cgroup quota allow; at least 1. */
int rn_system_processors(void);
/* Physical memory, or the cgroup's or the job's limit if that is less. */
uint64_t rn_system_memory(void);
/* Asks for large pages, where a process can have them unprivileged. */
void rn_system_prefer_large_pages(void *memory, size_t bytes);
/* A write to a closed pipe, or past the limit on a file's size, raises a signal that ends the
 * process. Between these two it only fails. The first gives what the second takes. */
unsigned rn_system_hold_write_signals(void);
void rn_system_drop_write_signals(unsigned held);
/* A monotonic clock. */
double rn_system_seconds(void);
/* Changes in the child of a fork. */
int64_t rn_system_process_id(void);
/* Differs from call to call and from process to process. */
uint64_t rn_system_entropy(void);
/* Gives UTF-8 that lasts as long as the arena, or NULL if the variable is unset or empty. */
rn_status rn_system_variable(rn_arena *arena, const char *name, const char **out);

#endif
