/* What the command line adds to base/: exit statuses, messages, and allocation that cannot fail. */
#ifndef CLI_COMMON_H
#define CLI_COMMON_H

#include "base/memory.h"
#include "base/text.h"

/* The exit status. A function that is the first to return a failure has already printed why. */
typedef enum cli_status { CLI_DONE = 0, CLI_FAILED = 1, CLI_MISUSED = 2 } cli_status;

#define CLI_TRY(expression)                      \
    do {                                         \
        cli_status tried_status_ = (expression); \
        if (tried_status_)                       \
            return tried_status_;                \
    } while (0)

/* Prints one line on stderr, in the form of the library's log: "runnel error: ...". */
void cli_say(rn_log_level level, const char *format, ...) RN_PRINTF(2, 3);

/* These are macros so that the static analyser sees which status comes out. */
#define cli_fail(...) (cli_say(RN_LOG_ERROR, __VA_ARGS__), CLI_FAILED)
#define cli_misuse(...) (cli_say(RN_LOG_ERROR, __VA_ARGS__), CLI_MISUSED)
/* These convert the status of a library call, and print the library's message if it failed. */
#define cli_check(call) ((call) == RN_OK ? CLI_DONE : cli_fail("%s", rn_error_message()))
#define cli_check_in(context, call) \
    ((call) == RN_OK ? CLI_DONE : cli_fail("%s: %s", context, rn_error_message()))

/* ---- Memory ----
 *
 * The library must survive a failed allocation, but a command has nothing better to do than to say
 * so and exit. These wrap base's functions with that policy, so their callers need no checks. */

_Noreturn void cli_out_of_memory(void);
/* Returns `memory`, the result of an allocation, unless it is NULL. */
void *cli_require(void *memory);
/* Returns zeroed memory. Release it with rn_free. */
void *cli_alloc(size_t count, size_t item_size);
/* Returns a copy with a NUL at the end. Release it with rn_free. */
char *cli_copy(const char *chars, size_t length);
/* Appends to an RN_LIST. */
#define CLI_PUSH(list, ...) (RN_PUSH(list, __VA_ARGS__) ? cli_out_of_memory() : (void)0)

/* After any of these, text->chars is not NULL. */
char *cli_text_reserve(rn_text *text, size_t more);
void cli_text_append(rn_text *text, const void *bytes, size_t length);
void cli_text_printf(rn_text *text, const char *format, ...) RN_PRINTF(2, 3);
void cli_text_vprintf(rn_text *text, const char *format, va_list args) RN_PRINTF(2, 0);

/* ---- Words ---- */

/* Returns "s", or "" for 1. */
const char *cli_plural(uint64_t count);
/* Returns whether `word` is one of `choices`, such as "true|yes", ignoring case. */
bool cli_is_among(const char *word, const char *choices);
/* Parses all of `digits` as a number from 0 to INT64_MAX. */
bool cli_parse_count(const char *digits, int64_t *count);
/* Returns "; did you mean 'x'?", or `otherwise` if no name was near enough. */
rn_label cli_guess_hint(const rn_guess *guess, const char *otherwise);

#endif
