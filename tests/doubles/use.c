/* Puts a cmocka test on the CUDA doubles. */
#include "tests/doubles/use.h"

#include <stdio.h>
#include <stdlib.h>

#include "tests/support/check.h"

#ifndef DOUBLES_ABSENCE

const char *use_doubles(const char *release) {
    static const char *const keys[] = {"GPUS", "MEMORY", "CAPABILITY", "DRIVER",
                                       "FAIL", "WRONG",  "SPOIL",      "SPOIL_AFTER"};
    static char folder[sizeof DOUBLES_DIR + 16];
    snprintf(folder, sizeof folder, "%s/%s", DOUBLES_DIR, release);
    setenv("RUNNEL_LIBRARY_PATH", folder, 1);
    setenv("RUNNEL_CACHE_DIR", "off", 1);
    unsetenv("CUDA_VISIBLE_DEVICES");
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
        doubles_set(keys[i], NULL);
    doubles_reset_counts();
    return folder;
}

#else /* Tests still link, and skip at their first use of the doubles. */

const char *use_doubles(const char *release) {
    skip_because(DOUBLES_ABSENCE);
}
void doubles_set(const char *key, const char *value) {
    skip_because(DOUBLES_ABSENCE);
}
doubles_counts doubles_count(void) {
    skip_because(DOUBLES_ABSENCE);
}
void doubles_reset_counts(void) {
    skip_because(DOUBLES_ABSENCE);
}
const char *doubles_failed_call(void) {
    skip_because(DOUBLES_ABSENCE);
}

#endif
