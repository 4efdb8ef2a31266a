/* Putting any bytes into another language's text, where they stay text. */
#ifndef CLI_IO_ESCAPE_H
#define CLI_IO_ESCAPE_H

#include "cli/common.h"

typedef enum cli_syntax {
    CLI_JSON,    /* inside a string */
    CLI_HTML,    /* in an element or a quoted attribute */
    CLI_DOT,     /* inside a quoted label */
    CLI_TERMINAL /* on one line, with control characters as .rnl writes them in names */
} cli_syntax;

/* What is not UTF-8 becomes U+FFFD, and so does a control character that cannot be escaped. */
void cli_escape(rn_text *text, cli_syntax syntax, const char *string);
/* Appends `markup` as it is, but for each "%s" in it, which stands for the next string, escaped. */
void cli_escape_into(rn_text *text, cli_syntax syntax, const char *markup, ...) RN_PRINTF(3, 4);

#endif
