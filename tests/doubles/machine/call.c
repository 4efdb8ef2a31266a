/* The lock, the settings, injected failures, counts and findings. */
#include "tests/doubles/machine/call.h"

#include <ctype.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/doubles/machine/object.h"

const char *dbl_origin = "";
doubles_counts dbl_counts;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pid_t first_process;
static _Thread_local bool holds_lock;
static int64_t failure_candidates, spoils_taken;
static const char *failed_call = "";

void dbl_finding(const char *kind, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fflush(stdout);
    fprintf(stderr, "CUDA doubles: FINDING: %s: %s: ", kind, dbl_origin);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    _exit(DOUBLES_FINDING_STATUS);
}

void *dbl_allocate(size_t bytes) {
    void *memory = calloc(1, bytes ? bytes : 1);
    DBL_MODELLED(memory, "the host has no %zu bytes to spare", bytes);
    return memory;
}

void *dbl_reallocate(void *memory, size_t bytes) {
    void *moved = realloc(memory, bytes);
    DBL_MODELLED(moved, "the host has no %zu bytes to spare", bytes);
    return moved;
}

char *dbl_format(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text;
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    DBL_MODELLED(length >= 0, "the host is out of memory");
    return text;
}

/* FNV-1a. */
uint64_t dbl_hash(const void *bytes, size_t size) {
    uint64_t hash = 0xcbf29ce484222325U;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3U;
    return hash;
}

/* ---- Settings ---- */

typedef struct setting {
    const char *key, *default_value;
    char *value;
} setting;

static setting settings[] = {
    {"FAIL", "", NULL},         {"TRACE", "0", NULL},           {"WRONG", "", NULL},
    {"GPUS", "1", NULL},        {"MEMORY", "8589934592", NULL}, {"CAPABILITY", "86", NULL},
    {"DRIVER", "0", NULL},      {"LEAKS", "1", NULL},           {"COUNTS", "", NULL},
    {"CACHE", DBL_CACHE, NULL}, {"SPOIL", "0", NULL},           {"SPOIL_AFTER", "1", NULL},
};

static setting *find_setting(const char *key) {
    for (size_t i = 0; i < DBL_COUNT(settings); i++)
        if (strcmp(settings[i].key, key) == 0)
            return &settings[i];
    dbl_finding("bad setting", "there is none called %s", key);
}

const char *dbl_setting(const char *key) {
    const setting *found = find_setting(key);
    return found->value ? found->value : found->default_value;
}

int64_t dbl_setting_number(const char *key, int index) {
    for (const char *item = dbl_setting(key);; index--) {
        char *end;
        int64_t number = strtoll(item, &end, 10);
        if (end == item || (*end && *end != ','))
            dbl_finding("bad setting", "%s takes numbers, not '%s'", key, dbl_setting(key));
        if (index == 0 || !*end)
            return number;
        item = end + 1;
    }
}

bool dbl_is_wrong(const char *library) {
    return strstr(dbl_setting("WRONG"), library) != NULL;
}

bool dbl_take_spoil(void) {
    bool is_wanted = spoils_taken < dbl_setting_number("SPOIL", 0);
    spoils_taken += is_wanted;
    return is_wanted;
}

void doubles_set(const char *key, const char *value) {
    pthread_mutex_lock(&lock);
    setting *found = find_setting(key);
    free(found->value);
    found->value = value && *value ? dbl_format("%s", value) : NULL;
    if (strcmp(key, "FAIL") == 0) {
        failure_candidates = 0;
        failed_call = "";
    }
    if (strcmp(key, "SPOIL") == 0)
        spoils_taken = 0;
    pthread_mutex_unlock(&lock);
}

__attribute__((constructor)) static void read_environment(void) {
    first_process = getpid();
    for (size_t i = 0; i < DBL_COUNT(settings); i++) {
        char *name = dbl_format("CUDA_DOUBLES_%s", settings[i].key);
        doubles_set(settings[i].key, getenv(name));
        free(name);
    }
}

/* ---- Calls ---- */

/* FAIL is N, or PREFIX[:N], then [+][=STATUS]. */
static int injected_failure(const char *function, int status) {
    const char *rule = dbl_setting("FAIL");
    if (!*rule)
        return 0;
    size_t prefix = isdigit((unsigned char)*rule) ? 0 : strcspn(rule, ":+=");
    char *rest;
    int64_t nth = strtoll(rule + prefix + (rule[prefix] == ':'), &rest, 10);
    bool onward = nth == 0 || *rest == '+';
    rest += *rest == '+';
    if (*rest == '=')
        status = (int)strtol(rest + 1, &rest, 10);
    if (*rest)
        dbl_finding("bad setting", "FAIL cannot be '%s'", rule);

    if (status == 0 || strncmp(function, rule, prefix) != 0)
        return 0;
    failure_candidates++;
    if (onward ? failure_candidates < nth : failure_candidates != nth)
        return 0;
    failed_call = function;
    dbl_counts.failures++;
    return status;
}

int dbl_enter(const char *function, int failure) {
    /* The name is interned, since a finding may quote it after its library has been closed. */
    static char names[256][64];
    pthread_mutex_lock(&lock);
    holds_lock = true;
    size_t slot = dbl_hash(function, strlen(function)) % DBL_COUNT(names);
    while (names[slot][0] && strcmp(names[slot], function) != 0)
        slot = (slot + 1) % DBL_COUNT(names);
    if (!names[slot][0])
        snprintf(names[slot], sizeof names[slot], "%s", function);
    dbl_origin = names[slot];

    dbl_counts.calls++;
    int status = injected_failure(dbl_origin, failure);
    if (dbl_setting_number("TRACE", 0))
        fprintf(stderr, "CUDA doubles: %s%s\n", function, status ? " fails, as asked" : "");
    return status;
}

void dbl_leave(const int *injected) {
    (void)injected;
    holds_lock = false;
    pthread_mutex_unlock(&lock);
}

bool dbl_lock_unless_held(void) {
    if (holds_lock)
        return false;
    pthread_mutex_lock(&lock);
    holds_lock = true;
    return true;
}

/* ---- Counts ---- */

doubles_counts doubles_count(void) {
    pthread_mutex_lock(&lock);
    doubles_counts counts = dbl_counts;
    pthread_mutex_unlock(&lock);
    return counts;
}

void doubles_reset_counts(void) {
    pthread_mutex_lock(&lock);
    dbl_counts = (doubles_counts){.live_bytes = dbl_counts.live_bytes,
                                  .live_graphs = dbl_counts.live_graphs,
                                  .live_objects = dbl_counts.live_objects};
    pthread_mutex_unlock(&lock);
}

const char *doubles_failed_call(void) {
    pthread_mutex_lock(&lock);
    const char *function = failed_call;
    pthread_mutex_unlock(&lock);
    return function;
}

static void write_counts(const char *path) {
    FILE *file = fopen(path, "w");
    if (!file)
        dbl_finding("bad setting", "COUNTS: cannot write %s", path);
#define WRITE_COUNT(name) fprintf(file, #name " %" PRId64 "\n", dbl_counts.name);
    DOUBLES_COUNTERS(WRITE_COUNT)
    fclose(file);
}

/* The library is never unloaded, so this runs at exit. */
__attribute__((destructor)) static void finish(void) {
    if (getpid() != first_process || pthread_mutex_trylock(&lock) != 0)
        return;
    dbl_origin = "at exit";
    if (*dbl_setting("COUNTS"))
        write_counts(dbl_setting("COUNTS"));
    if (dbl_setting_number("LEAKS", 0))
        dbl_check_leaks(NULL);
    pthread_mutex_unlock(&lock);
}
