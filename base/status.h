/* Error handling: a status code, and an error message in thread-local storage. */
#ifndef RN_BASE_STATUS_H
#define RN_BASE_STATUS_H

#include <stdbool.h>

#include "runnel.h"

#if defined(__MINGW32__) && !defined(__clang__) /* there, "printf" names Microsoft's dialect */
#define RN_PRINTF(format_at, first_at) __attribute__((format(gnu_printf, format_at, first_at)))
#elif defined(__GNUC__)
#define RN_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#else
#define RN_PRINTF(format_at, first_at)
#endif

#define RN_COUNT(array) (sizeof(array) / sizeof(array)[0])
#define RN_MIN(a, b) ((a) < (b) ? (a) : (b))
#define RN_MAX(a, b) ((a) > (b) ? (a) : (b))

enum { RN_MESSAGE_SIZE = 2048 };

#define RN_TRY(expression)                      \
    do {                                        \
        rn_status tried_status_ = (expression); \
        if (tried_status_)                      \
            return tried_status_;               \
    } while (0)

/* These set the error message, or add context before it. An argument may be rn_error_message(). */
void rn_set_error(const char *format, ...) RN_PRINTF(1, 2);
void rn_prefix_error(const char *format, ...) RN_PRINTF(1, 2);

/* These are macros so that the static analyser sees which status comes out. */
#define rn_fail(status, ...) (rn_set_error(__VA_ARGS__), (rn_status)(status))
#define rn_out_of_memory() rn_fail(RN_OUT_OF_MEMORY, "out of memory")
/* Puts "context: " before the message of a failure, and evaluates to `status`, which must be a
 * variable. */
#define rn_annotate(status, ...) ((status) ? rn_prefix_error(__VA_ARGS__) : (void)0, (status))

/* Rejects a NULL argument of a public function. */
#define RN_REQUIRE(argument)                                                              \
    do {                                                                                  \
        if (!(argument))                                                                  \
            return rn_fail(RN_INVALID_ARGUMENT, "%s: '%s' is NULL", __func__, #argument); \
    } while (0)

#endif
