/* What the command line adds to base/: messages, and allocation that cannot fail. */
#include "cli/common.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/ui/console.h"

void cli_say(rn_log_level level, const char *format, ...) {
    static const struct {
        const char *name;
        cli_style style;
    } kinds[] = {
        [RN_LOG_DEBUG] = {"debug", CLI_PLAIN},
        [RN_LOG_INFO] = {"info", CLI_PLAIN},
        [RN_LOG_WARNING] = {"warning", CLI_YELLOW},
        [RN_LOG_ERROR] = {"error", CLI_RED},
    };
    cli_flush_stdout();
    cli_wipe_line();
    fputs("runnel ", stderr);
    cli_print_styled(stderr, kinds[level].style, kinds[level].name);
    fputs(": ", stderr);
    va_list args;
    va_start(args, format);
    vfprintf(stderr, format, args);
    va_end(args);
    fputc('\n', stderr);
}

void cli_out_of_memory(void) {
    exit(cli_fail("out of memory"));
}

void *cli_require(void *memory) {
    if (!memory)
        cli_out_of_memory();
    return memory;
}

void *cli_alloc(size_t count, size_t item_size) {
    return cli_require(rn_zalloc_array(count, item_size));
}

char *cli_copy(const char *chars, size_t length) {
    return memcpy(cli_alloc(length + 1, 1), chars, length);
}

char *cli_text_reserve(rn_text *text, size_t more) {
    return cli_require(rn_text_reserve(text, more));
}

void cli_text_append(rn_text *text, const void *bytes, size_t length) {
    memcpy(cli_text_reserve(text, length), bytes, length);
    rn_text_commit(text, length);
}

void cli_text_vprintf(rn_text *text, const char *format, va_list args) {
    rn_text_vprintf(text, format, args);
    if (text->failed)
        cli_out_of_memory();
}

void cli_text_printf(rn_text *text, const char *format, ...) {
    va_list args;
    va_start(args, format);
    cli_text_vprintf(text, format, args);
    va_end(args);
}

const char *cli_plural(uint64_t count) {
    return count == 1 ? "" : "s";
}

bool cli_is_among(const char *word, const char *choices) {
    return rn_choice_index(choices, word) >= 0;
}

bool cli_parse_count(const char *digits, int64_t *count) {
    uint64_t number = 0;
    bool is_valid = rn_parse_unsigned(digits, strlen(digits), &number) && number <= INT64_MAX;
    *count = is_valid ? (int64_t)number : 0;
    return is_valid;
}

rn_label cli_guess_hint(const rn_guess *guess, const char *otherwise) {
    return guess->best ? rn_guess_hint(guess) : rn_label_printf("%s", otherwise);
}
