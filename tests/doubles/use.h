/* Puts a cmocka test on the CUDA doubles. */
#ifndef RN_TESTS_DOUBLES_USE_H
#define RN_TESTS_DOUBLES_USE_H

#include "tests/doubles/control.h"

/* From here on, sessions find that release ("11.2", "12" or "13") and no other CUDA, and keep no
 * kernels on disk. The settings that describe the machine go back to their defaults, and the counts
 * to zero. Returns the folder of the libraries. Skips the test if the doubles are not built. */
const char *use_doubles(const char *release);

#endif
