/* A planned run as a Graphviz graph. Nodes are identified by number, so a user's name is only a
 * label. */
#include "cli/commands/place/scene.h"
#include "cli/io/escape.h"

static void write_op(const cli_scene *scene, const rn_placement_info *op, rn_text *out) {
    cli_escape_into(out, CLI_DOT, "fillcolor=\"%s\", label=\"%s\\n%s on %s",
                    cli_device_colour(cli_device_index(scene->session, op->device)), op->name,
                    op->op, cli_short_device(op->device));
    if (op->seconds > 0)
        cli_text_printf(out, ", %s", rn_seconds_label(op->seconds).text);
}

static void write_copy(const rn_copy_info *copy, rn_text *out) {
    cli_text_printf(out,
                    "style=\"filled,dashed\", fillcolor=\"" CLI_COPY_COLOUR
                    "\", color=\"" CLI_COPY_EDGE_COLOUR "\", label=\"copy to %s\\n%s, %s",
                    cli_short_device(copy->to), rn_bytes_label(copy->bytes).text,
                    rn_seconds_label(copy->seconds).text);
}

static void write_caption(const cli_scene *scene, rn_text *out) {
    cli_escape_into(out, CLI_DOT, "  label=\"\\n%s: %s a run (%s)", scene->title,
                    rn_seconds_label(rn_report_timing(scene->report)->seconds).text,
                    cli_scene_caveat(scene));
    for (size_t i = 1; i < scene->device_count; i++)
        if (scene->devices[i].count)
            cli_escape_into(out, CLI_DOT, "\\n%s", cli_device_title(scene->session, i).text);
    cli_text_printf(out, "\";\n");
}

void cli_scene_write_dot(const cli_scene *scene, rn_text *out) {
    cli_text_printf(out, "strict digraph placement {\n"
                         "  graph [fontname=Helvetica, fontsize=11, ranksep=0.25, pad=0.15];\n"
                         "  node [fontname=Helvetica, fontsize=11, shape=box, "
                         "style=\"filled,rounded\", color=\"#56606b\"];\n"
                         "  edge [color=\"#56606b\", arrowsize=0.7];\n");
    write_caption(scene, out);
    const cli_box *boxes = scene->boxes.items;
    for (size_t id = 0; id < scene->boxes.count; id++) {
        cli_text_printf(out, "  n%zu [", id);
        if (boxes[id].op)
            write_op(scene, boxes[id].op, out);
        else
            write_copy(boxes[id].copy, out);
        cli_text_printf(out, "\"];\n");
        for (size_t i = 0; i < boxes[id].input_count; i++) {
            size_t input = boxes[id].inputs[i];
            bool crosses = boxes[id].copy || boxes[input].copy;
            cli_text_printf(out, "  n%zu -> n%zu%s;\n", input, id,
                            crosses ? " [color=\"" CLI_COPY_EDGE_COLOUR "\", penwidth=1.8]" : "");
        }
    }
    cli_text_printf(out, "}\n");
}
