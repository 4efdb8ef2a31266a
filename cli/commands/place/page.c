/* A planned run as one self-contained web page. The page is that of bindings/picture, whose script
 * draws the JSON that this puts in it. */
#include <string.h>

#include "base/platform/file.h"
#include "cli/commands/place/scene.h"
#include "cli/io/files.h"
#include "cli/io/json.h"

extern const char cli_picture_source[];

/* A longer source was written by a converter, and nobody reads it beside the graph. */
enum { LONGEST_SOURCE = 256 << 10 };

static void write_source(const char *path, cli_json *json) {
    const char *suffix = strrchr(path, '.');
    rn_blob *file = NULL;
    if (suffix && cli_is_among(suffix, ".rnl") && cli_path_kind_of(path) == CLI_FILE &&
        rn_blob_read(path, &file) == RN_OK && file->size <= LONGEST_SOURCE)
        cli_json_string(json, "source", "%.*s", (int)file->size, (const char *)file->bytes);
    rn_blob_release(file);
}

static void write_placement(const cli_scene *scene, cli_json *json) {
    cli_json_open(json, NULL, '{');
    cli_json_string(json, "label", "%s", scene->label.text);
    cli_json_open(json, "advice", '[');
    for (size_t i = 0; i < scene->advice_count; i++)
        cli_json_string(json, NULL, "%s", scene->advice[i].chars);
    cli_json_close(json, ']');
    cli_text_printf(&json->text, ", \"report\": ");
    cli_scene_write_json(scene, &json->text);
    cli_json_close(json, '}');
}

/* In JSON a "<" can only be within a string, where escaping it keeps it from ending the script. */
static void append_as_script(const char *json, rn_text *out) {
    for (const char *bracket; (bracket = strchr(json, '<')); json = bracket + 1) {
        cli_text_append(out, json, (size_t)(bracket - json));
        cli_text_printf(out, "\\u003c");
    }
    cli_text_append(out, json, strlen(json));
}

void cli_scene_write_page(const cli_scene *scene, rn_text *out) {
    static const char marker[] = "{{scene}}";
    cli_json json = {0};
    cli_json_open(&json, NULL, '{');
    cli_json_string(&json, "title", "%s", scene->title);
    write_source(scene->title, &json);
    cli_json_open(&json, "placements", '[');
    for (const cli_scene *own = scene; own; own = own->versus)
        write_placement(own, &json);
    cli_json_close(&json, ']');
    cli_json_close(&json, '}');

    const char *gap = strstr(cli_picture_source, marker);
    cli_text_append(out, cli_picture_source, (size_t)(gap - cli_picture_source));
    append_as_script(json.text.chars, out);
    cli_text_printf(out, "%s", gap + strlen(marker));
    rn_text_release(&json.text);
}
