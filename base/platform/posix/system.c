/* Processors, memory, time and the environment on POSIX, with Linux's cgroups. */
#define _GNU_SOURCE
#include "base/platform/system.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

#include "base/hash.h"

enum { PATH_SIZE = 1024 };

/* Reads without allocating. The text is "" if the file cannot be read. */
static void read_small_file(const char *path, char *text, size_t size) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = file < 0 ? 0 : read(file, text, size - 1);
    text[RN_MAX(length, 0)] = '\0';
    if (file >= 0)
        close(file);
}

/* Returns the number that is word `index` of a cgroup's file, or 0 if it is missing, "max" or
 * -1. */
static uint64_t cgroup_number(const char *folder, const char *name, int index) {
    char path[PATH_SIZE * 2], text[64], *word = text;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    read_small_file(path, text, sizeof text);
    for (; index > 0; index--)
        word += strcspn(word, " ");
    long long number = strtoll(word, NULL, 10);
    return number > 0 ? (uint64_t)number : 0;
}

/* These two return one cgroup's limit, under cgroups version 1 or 2, or 0 if it has none. */
static uint64_t cgroup_processors(const char *folder) {
    uint64_t quota = cgroup_number(folder, "cpu.max", 0), period = 0;
    if (quota)
        period = cgroup_number(folder, "cpu.max", 1);
    else if ((quota = cgroup_number(folder, "cpu.cfs_quota_us", 0)))
        period = cgroup_number(folder, "cpu.cfs_period_us", 0);
    return period ? (quota + period - 1) / period : 0;
}

static uint64_t cgroup_memory(const char *folder) {
    uint64_t limit = cgroup_number(folder, "memory.max", 0);
    return limit ? limit : cgroup_number(folder, "memory.limit_in_bytes", 0);
}

/* Returns the least of `amount` and the limits of this process's cgroup and its ancestors. `marker`
 * finds the controller's line in a version 1 listing. A version 2 line starts with "0::". */
static uint64_t within_cgroups(uint64_t amount, const char *controller, const char *marker,
                               uint64_t (*limit_of)(const char *folder)) {
    char listing[4096], folder[PATH_SIZE];
    read_small_file("/proc/self/cgroup", listing, sizeof listing);
    const char *line = strstr(listing, marker);
    size_t root =
        (size_t)snprintf(folder, sizeof folder, "/sys/fs/cgroup/%s", line ? controller : "");
    if (!line)
        line = strstr(listing, "0::");
    const char *path = line ? strchr(line, '/') : NULL;
    if (!path)
        return amount;
    snprintf(folder + root, sizeof folder - root, "%.*s", (int)strcspn(path, "\n"), path);
    for (;;) {
        uint64_t limit = limit_of(folder);
        if (limit)
            amount = RN_MIN(amount, limit);
        char *last = strrchr(folder + root, '/');
        if (!last)
            return amount;
        *last = '\0';
    }
}

int rn_system_visible_processors(void) {
    long count = sysconf(_SC_NPROCESSORS_ONLN);
#ifdef __linux__
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        count = CPU_COUNT(&allowed);
#endif
    return (int)RN_MAX(count, 1);
}

int rn_system_processors(void) {
    return (int)within_cgroups((uint64_t)rn_system_visible_processors(), "cpu", "cpuacct",
                               cgroup_processors);
}

bool rn_system_has_arm_dot_product(void) {
#if defined(__ARM_FEATURE_DOTPROD) /* as on every Mac */
    return true;
#elif defined(HWCAP_ASIMDDP)
    return getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
#else
    return false;
#endif
}

bool rn_system_has_arm_bf16(void) {
#if defined(__aarch64__) && defined(HWCAP2_BF16)
    return getauxval(AT_HWCAP2) & HWCAP2_BF16;
#else
    return false;
#endif
}

uint64_t rn_system_memory(void) {
    long pages = sysconf(_SC_PHYS_PAGES), page_size = sysconf(_SC_PAGESIZE);
    uint64_t bytes = pages > 0 && page_size > 0 ? (uint64_t)pages * (uint64_t)page_size : SIZE_MAX;
    return within_cgroups(bytes, "memory", ":memory:", cgroup_memory);
}

bool rn_system_caps_address_space(void) {
    char overcommit[4];
    read_small_file("/proc/sys/vm/overcommit_memory", overcommit, sizeof overcommit);
    struct rlimit space, data;
    return overcommit[0] == '2' ||
           (!getrlimit(RLIMIT_AS, &space) && space.rlim_cur != RLIM_INFINITY) ||
           (!getrlimit(RLIMIT_DATA, &data) && data.rlim_cur != RLIM_INFINITY);
}

void rn_system_prefer_large_pages(void *memory, size_t bytes) {
#ifdef MADV_HUGEPAGE
    size_t page = (size_t)sysconf(_SC_PAGESIZE), before = (page - (uintptr_t)memory % page) % page;
    if (bytes > before)
        madvise((char *)memory + before, (bytes - before) / page * page, MADV_HUGEPAGE);
#else
    (void)memory;
    (void)bytes;
#endif
}

double rn_system_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

int64_t rn_system_process_id(void) {
    return getpid();
}

uint64_t rn_system_entropy(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    char noise[17] = "";
    read_small_file("/dev/urandom", noise, sizeof noise);
    rn_fingerprint mixed = {(uint64_t)now.tv_sec, (uint64_t)now.tv_nsec};
    rn_fingerprint_add_int(&mixed, rn_system_process_id());
    rn_fingerprint_add(&mixed, noise, sizeof noise);
    return mixed.low;
}

rn_status rn_system_variable(rn_arena *arena, const char *name, const char **out) {
    (void)arena;
    const char *value = getenv(name);
    *out = value && *value ? value : NULL;
    return RN_OK;
}
