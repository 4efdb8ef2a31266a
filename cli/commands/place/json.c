/* A planned run as JSON, which the library writes. */
#include "cli/commands/place/scene.h"

void cli_scene_write_json(const cli_scene *scene, rn_text *out) {
    size_t length = rn_report_json(scene->report, NULL, 0);
    rn_text_commit(out, rn_report_json(scene->report, cli_text_reserve(out, length), length + 1));
}
