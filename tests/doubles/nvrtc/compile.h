/* Turns CUDA source into a shared object for the host, whose every load and store is checked. */
#ifndef RN_TESTS_DOUBLES_NVRTC_COMPILE_H
#define RN_TESTS_DOUBLES_NVRTC_COMPILE_H

#include <stddef.h>

/* Returns the object, or NULL if the source does not compile, and then *out_log. Both are the
 * caller's. Objects are kept in the cache, under a hash of all that went into them. */
char *compile_for_host(const char *source, int architecture, size_t *out_size, char **out_log);

#endif
