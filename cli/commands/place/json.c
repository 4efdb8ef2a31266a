/* A planned run as JSON, which the library writes. */
#include "cli/commands/place/scene.h"

void cli_scene_write_json(const cli_scene *scene, rn_text *out) {
    size_t room = 1 << 20; /* enough for 1,500 nodes, which are then written only once */
    size_t length = rn_report_json(scene->report, cli_text_reserve(out, room), room + 1);
    if (length > room)
        rn_report_json(scene->report, cli_text_reserve(out, length), length + 1);
    rn_text_commit(out, length);
}
