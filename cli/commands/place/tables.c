/* A planned run as tables for people, and as JSON. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands/place/scene.h"
#include "cli/io/escape.h"
#include "cli/ui/console.h"

static void add_text(cli_grid *grid, const char *text) {
    cli_grid_add(grid, "%s", text);
}

static void add_time(cli_grid *grid, double seconds) {
    add_text(grid, seconds > 0 ? cli_seconds_label(seconds).text : "");
}

/* Reasons are long and repeat, so the table refers to them by number. */
typedef struct reasons {
    const char **texts;
    size_t count;
    size_t *slots, slot_count; /* a hash table of their numbers, never more than half full */
} reasons;

static size_t number_of(reasons *r, const char *reason) {
    uint32_t hash = 0;
    for (const char *at = reason; *at; at++)
        hash = (hash ^ (unsigned char)*at) * 16777619U;
    size_t slot = hash % r->slot_count;
    for (; r->slots[slot]; slot = (slot + 1) % r->slot_count)
        if (!strcmp(r->texts[r->slots[slot] - 1], reason))
            return r->slots[slot];
    r->texts[r->count] = reason;
    return r->slots[slot] = ++r->count;
}

static void print_ops(const cli_scene *scene) {
    cli_print_heading(cli_label_printf("Nodes (%s)", cli_scene_caveat(scene)).text, true);
    reasons r = {.texts = cli_alloc(scene->boxes.count, sizeof *r.texts),
                 .slot_count = 2 * scene->boxes.count + 1};
    r.slots = cli_alloc(r.slot_count, sizeof *r.slots);
    cli_grid grid = {.alignment = "llllrrl"};
    cli_grid_add_row(&grid, "node|op|asked for|device|why|time|kernel");
    const rn_placement_info *op;
    for (size_t i = 0; (op = rn_report_placement(scene->report, i)); i++) {
        add_text(&grid, op->name);
        add_text(&grid, op->op);
        add_text(&grid, *op->requested ? op->requested : "-");
        add_text(&grid, op->device);
        cli_grid_add(&grid, "[%zu]", number_of(&r, op->reason));
        add_time(&grid, op->seconds);
        add_text(&grid, op->kernel);
    }
    cli_grid_flush(&grid);

    cli_print_heading("Why", false);
    grid.alignment = "rl";
    for (size_t i = 0; i < r.count; i++) {
        cli_grid_add(&grid, "[%zu]", i + 1);
        add_text(&grid, r.texts[i]);
    }
    cli_grid_flush(&grid);
    free(r.texts);
    free(r.slots);
}

static void print_copies(const cli_scene *scene) {
    cli_print_heading("Copies (modelled)", false);
    cli_grid grid = {.alignment = "lllrr"};
    cli_grid_add_row(&grid, "tensor|from|to|size|time");
    const rn_copy_info *copy;
    for (size_t i = 0; (copy = rn_report_copy(scene->report, i)); i++) {
        add_text(&grid, copy->tensor);
        add_text(&grid, copy->from);
        add_text(&grid, copy->to);
        add_text(&grid, cli_bytes_label(copy->bytes).text);
        add_time(&grid, copy->seconds);
    }
    cli_grid_flush(&grid);
}

void cli_scene_print_tables(const cli_scene *scene) {
    print_ops(scene);
    if (scene->copies.count)
        print_copies(scene);

    cli_print_heading("Totals (modelled)", false);
    cli_grid grid = {.alignment = "ll"};
    cli_label what, amount;
    for (size_t i = 0; cli_scene_total(scene, i, &what, &amount); i++) {
        add_text(&grid, what.text);
        add_text(&grid, amount.text);
    }
    cli_grid_flush(&grid);

    if (scene->advice_count)
        cli_print_heading("Costly patterns (modelled)", false);
    grid.alignment = "l";
    for (size_t i = 0; i < scene->advice_count; i++)
        add_text(&grid, scene->advice[i].chars);
    cli_grid_flush(&grid);
}

/* A simulated kernel's name says that it is; for a node that has none, this does. */
static const char *kernel_caveat(const cli_scene *scene, const rn_placement_info *op) {
    size_t device = cli_device_index(scene->session, op->device);
    bool is_simulated = rn_session_device(scene->session, 0, device)->simulated;
    return is_simulated && strncmp(op->kernel, "simulated", strlen("simulated")) != 0
               ? " (simulated GPU)"
               : "";
}

void cli_scene_write_json(const cli_scene *scene, cli_text *out) {
    cli_text_printf(out, "{\n  \"nodes\": [");
    const rn_placement_info *op;
    for (size_t i = 0; (op = rn_report_placement(scene->report, i)); i++)
        cli_escape_into(out, CLI_JSON,
                        "%s\n    {\"name\": \"%s\", \"op\": \"%s\", \"requested\": \"%s\", "
                        "\"device\": \"%s\", \"kernel\": \"%s%s\", \"reason\": \"%s\"}",
                        i ? "," : "", op->name, op->op, op->requested, op->device, op->kernel,
                        kernel_caveat(scene, op), op->reason);
    cli_text_printf(out, "\n  ],\n  \"copies\": [");
    const rn_copy_info *copy;
    for (size_t i = 0; (copy = rn_report_copy(scene->report, i)); i++) {
        cli_escape_into(out, CLI_JSON,
                        "%s\n    {\"tensor\": \"%s\", \"from\": \"%s\", \"to\": \"%s\"",
                        i ? "," : "", copy->tensor, copy->from, copy->to);
        cli_text_printf(out, ", \"bytes\": %" PRIu64 "}", copy->bytes);
    }
    cli_text_printf(out, "\n  ]\n}\n");
}
