/* Escaping arbitrary bytes for JSON, HTML, Graphviz or a terminal, so that they are never
 * markup. */
#ifndef CLI_IO_ESCAPE_H
#define CLI_IO_ESCAPE_H

#include "cli/common.h"

typedef enum cli_syntax {
    CLI_JSON,    /* inside a string */
    CLI_HTML,    /* in an element or a quoted attribute */
    CLI_DOT,     /* inside a quoted label */
    CLI_TERMINAL /* on one line, with control characters as .rnl writes them in names */
} cli_syntax;

/* Appends `string`, escaped. Invalid UTF-8 becomes U+FFFD, and so does a control character that the
 * syntax cannot escape. */
void cli_escape(rn_text *text, cli_syntax syntax, const char *string);
/* Appends `markup` unescaped, and replaces each "%s" in it by the next argument, escaped. */
void cli_escape_into(rn_text *text, cli_syntax syntax, const char *markup, ...) RN_PRINTF(3, 4);

#endif
