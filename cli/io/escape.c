/* Putting any bytes into another language's text, where they stay text. */
#include "cli/io/escape.h"

#include <ctype.h>
#include <string.h>

#define REPLACEMENT "\xef\xbf\xbd"

static const struct {
    const char *specials;
    const char *escapes[5]; /* one for each of those */
    const char *replacement;
} syntaxes[] = {
    [CLI_JSON] = {"\"\\", {"\\\"", "\\\\"}, "\\ufffd"},
    [CLI_HTML] = {"\"'&<>", {"&quot;", "&#39;", "&amp;", "&lt;", "&gt;"}, REPLACEMENT},
    [CLI_DOT] = {"\"\\&", {"\\\"", "\\\\", "&amp;"}, REPLACEMENT}, /* labels may hold entities */
    [CLI_TERMINAL] = {"", {0}, REPLACEMENT},
};

/* The length of the UTF-8 character that starts with a byte above 127, or 0 if it is not one. */
static size_t wide_character_length(const char *at) {
    unsigned lead = (unsigned char)at[0], pair = lead << 8 | (unsigned char)at[1];
    bool refused = lead < 0xc2 || pair >= 0xf490 || (lead == 0xe0 && pair < 0xe0a0) ||
                   (lead == 0xed && pair >= 0xeda0) || (lead == 0xf0 && pair < 0xf090);
    size_t length = 2U + (lead >= 0xe0) + (lead >= 0xf0);
    for (size_t i = 1; i < length && !refused; i++)
        refused = !cli_continues_character(at[i]);
    return refused ? 0 : length;
}

void cli_escape(cli_text *text, cli_syntax syntax, const char *string) {
    const char *specials = syntaxes[syntax].specials;
    cli_text_reserve(text, 0);
    for (const char *at = string; *at;) {
        unsigned char byte = (unsigned char)*at;
        size_t length = byte < 0x80 ? 1 : wide_character_length(at);
        const char *special = strchr(specials, *at);
        if (special)
            cli_text_printf(text, "%s", syntaxes[syntax].escapes[special - specials]);
        else if (byte < ' ' && syntax == CLI_JSON)
            cli_text_printf(text, "\\u%04x", byte);
        else if (iscntrl(byte) && syntax == CLI_TERMINAL)
            cli_text_printf(text, "\\%02x", byte);
        else if (byte < ' ' || !length)
            cli_text_printf(text, "%s", syntaxes[syntax].replacement);
        else
            cli_text_append(text, at, length);
        at += CLI_MAX(length, 1);
    }
}

void cli_escape_into(cli_text *text, cli_syntax syntax, const char *markup, ...) {
    va_list strings;
    va_start(strings, markup);
    for (const char *gap; (gap = strstr(markup, "%s")); markup = gap + 2) {
        cli_text_append(text, markup, (size_t)(gap - markup));
        cli_escape(text, syntax, va_arg(strings, const char *));
    }
    va_end(strings);
    cli_text_append(text, markup, strlen(markup));
}
