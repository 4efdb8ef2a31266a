/* Shielding the process from a library that changes its settings, as NVRTC does while it compiles:
 * the signal handlers, the limit on the stack, and the calling thread's locale. */
#ifndef RN_BASE_PLATFORM_SHIELD_H
#define RN_BASE_PLATFORM_SHIELD_H

#include "base/platform/library.h"

/* Between these two calls, the library that holds `function` changes none of those settings from
 * this thread. Other threads see no difference. Pass the first's result to the second. They do not
 * nest. */
void *rn_shield_raise(rn_function *function);
void rn_shield_lower(void *raised);

#endif
