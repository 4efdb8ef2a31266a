/* Makes each of the library's calls on the system fail in turn. The linker sends them here. */
#ifndef RN_TESTS_FAULTS_INJECT_H
#define RN_TESTS_FAULTS_INJECT_H

#include "tests/support/check.h"

/* The call either works, or fails with the injected fault's status and then works when repeated. */
#define survive(call) (is_injected(call, __FILE__, __LINE__) ? assert_ok(call) : (void)0)
bool is_injected(rn_status status, const char *file, int line);

/* Plays the story again and again, with the first call failing, then the next, and so on, until it
 * meets no fault. Each time, all the memory and files that it took must have been given back.
 * Unless the run is a full one, the fault moves `stride` calls on at a time. Gives the number of
 * calls. */
long fail_each_call(void (*story)(const void *context), const void *context, long stride);

/* For a story's own checks, which are not to fail. */
void hold_faults(bool held);

/* A session with one option set, whose making survives a fault. */
rn_session *open_session(const rn_graph *graph, const char *key, const char *value);

#endif
