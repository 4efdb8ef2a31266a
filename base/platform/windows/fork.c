/* Windows has no fork. */
#include "base/platform/fork.h"

unsigned rn_fork_generation(void) {
    return 1;
}
void rn_fork_delay(void) {}
void rn_fork_allow(void) {}
