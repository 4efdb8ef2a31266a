/* A planned run as tables for a terminal. */
#include <string.h>

#include "base/hash.h"
#include "cli/commands/place/scene.h"
#include "cli/ui/console.h"

static void add_text(cli_grid *grid, const char *text) {
    cli_grid_add(grid, "%s", text);
}

static void add_time(cli_grid *grid, double seconds) {
    add_text(grid, seconds > 0 ? rn_seconds_label(seconds).text : "");
}

/* Reasons are long and repeat, so the table refers to them by number. */
typedef struct reasons {
    const char **texts; /* in the order of first use */
    size_t count;
    rn_map by_text; /* maps a text to its element of `texts` */
} reasons;

static size_t number_of(reasons *r, const char *reason) {
    const char **known = rn_map_get(&r->by_text, reason, strlen(reason));
    if (known)
        return (size_t)(known - r->texts) + 1;
    r->texts[r->count] = reason;
    if (rn_map_put(&r->by_text, reason, strlen(reason), &r->texts[r->count]))
        cli_out_of_memory();
    return ++r->count;
}

static void print_ops(const cli_scene *scene) {
    cli_print_heading(rn_label_printf("Nodes (%s)", cli_scene_caveat(scene)).text, true);
    reasons r = {.texts = cli_alloc(scene->boxes.count, sizeof *r.texts)};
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
    rn_free(r.texts);
    rn_map_release(&r.by_text);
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
        add_text(&grid, rn_bytes_label(copy->bytes).text);
        add_time(&grid, copy->seconds);
    }
    cli_grid_flush(&grid);
}

static void add_bytes(cli_grid *grid, uint64_t bytes) {
    add_text(grid, bytes ? rn_bytes_label(bytes).text : "-");
}

static const rn_buffer_info *largest_buffer(const rn_report *report, const char *device) {
    const rn_buffer_info *largest = NULL;
    const rn_buffer_info *buffer;
    for (size_t i = 0; (buffer = rn_report_buffer(report, i)); i++)
        if (!strcmp(buffer->device, device) && (!largest || buffer->bytes > largest->bytes))
            largest = buffer;
    return largest;
}

static void print_memory(const cli_scene *scene) {
    cli_print_heading("Memory", false);
    cli_grid grid = {.alignment = "lrrrrrrll"};
    cli_grid_add_row(&grid, "device|variables|constants|feeds|fetches|working|peak|fits|largest");
    const rn_memory_info *m;
    for (size_t i = 0; (m = rn_report_memory(scene->report, i)); i++) {
        const uint64_t parts[] = {m->variable_bytes, m->constant_bytes, m->feed_bytes,
                                  m->fetch_bytes,    m->working_bytes,  m->peak_bytes};
        add_text(&grid, m->device);
        for (size_t j = 0; j < RN_COUNT(parts); j++)
            add_bytes(&grid, parts[j]);
        add_text(&grid, m->needed_bytes <= m->limit_bytes ? "yes" : "NO");
        const rn_buffer_info *largest = largest_buffer(scene->report, m->device);
        if (largest)
            cli_grid_add(&grid, "'%s', %s", largest->name, rn_bytes_label(largest->bytes).text);
        else
            add_text(&grid, "");
    }
    cli_grid_flush(&grid);
}

void cli_scene_print_tables(const cli_scene *scene) {
    print_ops(scene);
    if (scene->copies.count)
        print_copies(scene);
    print_memory(scene);

    cli_print_heading("Totals (modelled)", false);
    cli_grid grid = {.alignment = "ll"};
    rn_label what, amount;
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
