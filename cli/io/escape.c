/* Escaping arbitrary bytes for JSON, HTML, Graphviz or a terminal, so that they are never
 * markup. */
#include "cli/io/escape.h"

#include <ctype.h>
#include <string.h>

#include "base/unicode.h"

static const struct {
    const char *specials;
    const char *escapes[5]; /* one for each character of `specials` */
    const char *replacement;
} syntaxes[] = {
    [CLI_JSON] = {"\"\\", {"\\\"", "\\\\"}, "\\ufffd"},
    [CLI_HTML] = {"\"'&<>", {"&quot;", "&#39;", "&amp;", "&lt;", "&gt;"}, RN_UTF8_REPLACEMENT},
    [CLI_DOT] = {"\"\\&",
                 {"\\\"", "\\\\", "&amp;"},
                 RN_UTF8_REPLACEMENT}, /* labels may hold entities */
    [CLI_TERMINAL] = {"", {0}, RN_UTF8_REPLACEMENT},
};

void cli_escape(rn_text *text, cli_syntax syntax, const char *string) {
    const char *specials = syntaxes[syntax].specials;
    cli_text_reserve(text, 0);
    for (const char *at = string; *at;) {
        unsigned char byte = (unsigned char)*at;
        size_t length = rn_utf8_read(at, &(uint32_t){0});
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
        at += RN_MAX(length, 1);
    }
}

void cli_escape_into(rn_text *text, cli_syntax syntax, const char *markup, ...) {
    va_list strings;
    va_start(strings, markup);
    for (const char *gap; (gap = strstr(markup, "%s")); markup = gap + 2) {
        cli_text_append(text, markup, (size_t)(gap - markup));
        cli_escape(text, syntax, va_arg(strings, const char *));
    }
    va_end(strings);
    cli_text_append(text, markup, strlen(markup));
}
