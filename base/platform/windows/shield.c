/* The shield does nothing on Windows, where a library with a C runtime of its own has its own
 * locale and handlers, and a stack's size is fixed. */
#include "base/platform/shield.h"

void *rn_shield_raise(rn_function *function) {
    (void)function;
    return NULL;
}

void rn_shield_lower(void *raised) {
    (void)raised;
}
