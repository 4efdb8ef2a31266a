/* A streaming JSON writer. It places the commas, and escapes every string. */
#ifndef CLI_IO_JSON_H
#define CLI_IO_JSON_H

#include "cli/common.h"

/* Initialise it as {.indent = 2}. The caller releases `text`. */
typedef struct cli_json {
    rn_text text;
    int indent; /* spaces for each level of nesting, after a line break */
    int depth;
    bool needs_comma, needs_line_break;
} cli_json;

/* Each of these starts a member of an object, or with a NULL key an element of an array. */

/* `bracket` is '{' or '['. */
void cli_json_open(cli_json *json, const char *key, char bracket);
/* The value is formatted as by printf, and then escaped. */
void cli_json_string(cli_json *json, const char *key, const char *format, ...) RN_PRINTF(3, 4);
/* The format must print one finite number. */
void cli_json_number(cli_json *json, const char *key, const char *format, ...) RN_PRINTF(3, 4);
void cli_json_bool(cli_json *json, const char *key, bool value);

/* `bracket` is '}' or ']'. Closing the outermost one also ends the last line. */
void cli_json_close(cli_json *json, char bracket);

/* Puts the next member or element on a new line. */
void cli_json_break(cli_json *json);
/* These open and close on a new line. */
void cli_json_open_line(cli_json *json, const char *key, char bracket);
void cli_json_close_line(cli_json *json, char bracket);

#endif
