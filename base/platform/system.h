/* Queries of the machine and the process: processors, memory, time and the environment. */
#ifndef RN_BASE_PLATFORM_SYSTEM_H
#define RN_BASE_PLATFORM_SYSTEM_H

#include "base/memory.h"

/* Returns how many processors the affinity mask and the cgroup quota allow, and at least 1. */
int rn_system_processors(void);
/* The same without regard to the quota, which is what most other libraries count. */
int rn_system_visible_processors(void);
/* Whether this is a 64-bit Arm processor with SDOT, which only the operating system can tell. */
bool rn_system_has_arm_dot_product(void);
/* The same for BFDOT. Only Linux is asked. */
bool rn_system_has_arm_bf16(void);
/* Returns the size of physical memory, or the limit of the cgroup or Windows job if that is
 * less. */
uint64_t rn_system_memory(void);
/* Whether a request for address space can be refused while memory is free: under `ulimit -v` or
 * `-d`, strict overcommit, or the memory limit of a Windows job. */
bool rn_system_caps_address_space(void);
/* Asks for huge pages, on systems where an unprivileged process can have them. */
void rn_system_prefer_large_pages(void *memory, size_t bytes);
/* A write to a closed pipe, or past the limit on a file's size, raises a signal that ends the
 * process. Between these two calls such a write only fails. Pass the first's result to the
 * second. */
unsigned rn_system_hold_write_signals(void);
void rn_system_drop_write_signals(unsigned held);
/* Reads a monotonic clock. */
double rn_system_seconds(void);
/* The child of a fork has another id. */
int64_t rn_system_process_id(void);
/* Returns random bits, which differ from call to call and from process to process. */
uint64_t rn_system_entropy(void);
/* Reads an environment variable as UTF-8 that lives as long as the arena. Sets *out to NULL if it
 * is unset or empty. */
rn_status rn_system_variable(rn_arena *arena, const char *name, const char **out);

#endif
