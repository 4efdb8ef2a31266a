/* What every call into a double goes through: the lock, injected failures, counts and findings.
 *
 * machine/ is the state that the five doubles share, in a library of its own. It knows nothing of
 * NVIDIA's headers. One lock covers all of it, and deferred work runs under that lock too. */
#ifndef RN_TESTS_DOUBLES_MACHINE_CALL_H
#define RN_TESTS_DOUBLES_MACHINE_CALL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "tests/doubles/control.h"

#define DBL_COUNT(array) (sizeof(array) / sizeof *(array))

typedef struct dbl_range {
    char *start;
    size_t size;
} dbl_range;

/* Takes the lock until the function returns, and sets `injected` to the status that FAIL wants it
 * to return, or 0. That is `failure` unless FAIL gives one, so 0 suits a call that cannot fail. */
#define DBL_ENTER(failure)                                           \
    const int injected __attribute__((cleanup(dbl_leave), unused)) = \
        dbl_enter(__func__, (int)(failure))
/* Like DBL_ENTER, but returns an injected failure at once, so that the call has no effect. */
#define DBL_CALL(failure) \
    DBL_ENTER(failure);   \
    if (injected)         \
    return injected

int dbl_enter(const char *function, int failure);
void dbl_leave(const int *injected);
/* For the handler of faults: takes the lock and returns true, unless this thread holds it. */
bool dbl_lock_unless_held(void);

/* The name of the call in progress, or of the call that queued the work in progress. */
extern const char *dbl_origin;
extern doubles_counts dbl_counts;

/* Reports a bug in the program under test, and ends it. */
_Noreturn void dbl_finding(const char *kind, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
#define DBL_REQUIRE(condition, ...) \
    ((condition) ? (void)0 : dbl_finding("invalid argument", __VA_ARGS__))
/* Reports a call that the real library may accept, but that its double does not implement. */
#define DBL_MODELLED(condition, ...) \
    ((condition) ? (void)0 : dbl_finding("not modelled", __VA_ARGS__))

/* Returns the setting's value, or its default. */
const char *dbl_setting(const char *key);
/* Item `index` of a setting that is a list of numbers; the last item stands for those after it. */
int64_t dbl_setting_number(const char *key, int index);
/* Whether SPOIL asks for one more capture to be spoiled, which this call then uses up. */
bool dbl_take_spoil(void);
/* Whether WRONG names that library. */
bool dbl_is_wrong(const char *library);

/* Returns zeroed memory. Running out of it ends the process, so the result is never NULL. */
void *dbl_allocate(size_t bytes);
/* Like realloc, but never NULL. */
void *dbl_reallocate(void *memory, size_t bytes);
/* Returns a new string, which the caller frees. */
char *dbl_format(const char *format, ...) __attribute__((format(printf, 1, 2)));
uint64_t dbl_hash(const void *bytes, size_t size);

#endif
