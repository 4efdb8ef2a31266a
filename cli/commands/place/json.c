/* A planned run as JSON. */
#include <inttypes.h>
#include <string.h>

#include "cli/commands/place/scene.h"
#include "cli/io/json.h"

/* A simulated kernel says so in its name. This adds that for a node that has no kernel. */
static const char *kernel_caveat(const cli_scene *scene, const rn_placement_info *op) {
    size_t device = cli_device_index(scene->session, op->device);
    bool is_simulated = rn_session_device(scene->session, 0, device)->simulated;
    return is_simulated && strncmp(op->kernel, "simulated", strlen("simulated")) != 0
               ? " (simulated GPU)"
               : "";
}

static void write_op(cli_json *json, const cli_scene *scene, const rn_placement_info *op) {
    cli_json_open_line(json, NULL, '{');
    cli_json_string(json, "name", "%s", op->name);
    cli_json_string(json, "op", "%s", op->op);
    cli_json_string(json, "requested", "%s", op->requested);
    cli_json_string(json, "device", "%s", op->device);
    cli_json_string(json, "kernel", "%s%s", op->kernel, kernel_caveat(scene, op));
    cli_json_string(json, "reason", "%s", op->reason);
    cli_json_close(json, '}');
}

static void write_copy(cli_json *json, const rn_copy_info *copy) {
    cli_json_open_line(json, NULL, '{');
    cli_json_string(json, "tensor", "%s", copy->tensor);
    cli_json_string(json, "from", "%s", copy->from);
    cli_json_string(json, "to", "%s", copy->to);
    cli_json_number(json, "bytes", "%" PRIu64, copy->bytes);
    cli_json_close(json, '}');
}

static void write_totals(cli_json *json, const rn_report *report) {
    const rn_timing_info *timing = rn_report_timing(report);
    cli_json_open_line(json, "totals", '{');
    cli_json_number(json, "launches", "%" PRIu64, timing->launches);
    cli_json_number(json, "waits", "%" PRIu64, timing->waits);
    cli_json_number(json, "seconds", "%.6g", timing->seconds);
    cli_json_open_line(json, "memory", '[');
    const rn_memory_info *memory;
    for (size_t i = 0; (memory = rn_report_memory(report, i)); i++) {
        cli_json_open_line(json, NULL, '{');
        cli_json_string(json, "device", "%s", memory->device);
        cli_json_number(json, "bytes", "%" PRIu64, memory->held_bytes);
        cli_json_close(json, '}');
    }
    cli_json_close_line(json, ']');
    cli_json_close(json, '}');
}

void cli_scene_write_json(const cli_scene *scene, rn_text *out) {
    cli_json json = {.text = *out, .indent = 2};
    cli_json_open(&json, NULL, '{');
    cli_json_open_line(&json, "nodes", '[');
    for (size_t i = 0; rn_report_placement(scene->report, i); i++)
        write_op(&json, scene, rn_report_placement(scene->report, i));
    cli_json_close_line(&json, ']');
    cli_json_open_line(&json, "copies", '[');
    for (size_t i = 0; rn_report_copy(scene->report, i); i++)
        write_copy(&json, rn_report_copy(scene->report, i));
    cli_json_close_line(&json, ']');
    write_totals(&json, scene->report);
    cli_json_close_line(&json, '}');
    *out = json.text;
}
