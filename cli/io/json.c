/* A streaming JSON writer. It places the commas, and escapes every string. */
#include "cli/io/json.h"

#include "cli/io/escape.h"

static void write_line_break(cli_json *json) {
    if (json->needs_line_break)
        cli_text_printf(&json->text, "\n%*s", json->depth * json->indent, "");
    json->needs_line_break = false;
}

static void start_value(cli_json *json, const char *key) {
    if (json->needs_comma)
        cli_text_printf(&json->text, json->needs_line_break ? "," : ", ");
    write_line_break(json);
    if (key)
        cli_escape_into(&json->text, CLI_JSON, "\"%s\": ", key);
    json->needs_comma = true;
}

void cli_json_open(cli_json *json, const char *key, char bracket) {
    start_value(json, key);
    cli_text_append(&json->text, &bracket, 1);
    json->depth++;
    json->needs_comma = false;
}

void cli_json_string(cli_json *json, const char *key, const char *format, ...) {
    rn_text value = {0};
    va_list args;
    va_start(args, format);
    cli_text_vprintf(&value, format, args);
    va_end(args);
    start_value(json, key);
    cli_escape_into(&json->text, CLI_JSON, "\"%s\"", value.chars);
    rn_text_release(&value);
}

void cli_json_number(cli_json *json, const char *key, const char *format, ...) {
    start_value(json, key);
    va_list args;
    va_start(args, format);
    cli_text_vprintf(&json->text, format, args);
    va_end(args);
}

void cli_json_bool(cli_json *json, const char *key, bool value) {
    start_value(json, key);
    cli_text_printf(&json->text, value ? "true" : "false");
}

void cli_json_close(cli_json *json, char bracket) {
    json->depth--;
    write_line_break(json);
    cli_text_printf(&json->text, "%c%s", bracket, json->depth ? "" : "\n");
    json->needs_comma = true;
}

void cli_json_break(cli_json *json) {
    json->needs_line_break = true;
}

void cli_json_open_line(cli_json *json, const char *key, char bracket) {
    cli_json_break(json);
    cli_json_open(json, key, bracket);
}

void cli_json_close_line(cli_json *json, char bracket) {
    cli_json_break(json);
    cli_json_close(json, bracket);
}
