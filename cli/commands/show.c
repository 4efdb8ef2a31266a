/* runnel show: lists what a model holds. */
#include <stdlib.h>
#include <string.h>

#include "cli/commands/model.h"
#include "cli/io/files.h"
#include "cli/io/system.h"
#include "cli/io/tensors.h"
#include "cli/ui/command.h"
#include "cli/ui/console.h"

enum { MOST_NODES_ON_A_TERMINAL = 200 };
/* Each result of a node lists its inputs, and a loop may have thousands of both. */
enum { MOST_INPUTS_LISTED = 100 };

static void add_name_and_type(cli_grid *grid, const rn_value *value) {
    cli_grid_add(grid, "%s", rn_value_name(value));
    cli_grid_add(grid, "%s", cli_value_type(value).text);
}

/* Any other model's metadata is its own, and may have the same keys. */
static bool is_saved_model(const rn_graph *graph) {
    return rn_graph_metadata(graph, "tags") &&
           (rn_graph_imported(graph, 0) || rn_graph_metadata(graph, "signature"));
}

static void print_list(const rn_graph *graph, rn_graph_list list, const char *title) {
    cli_print_heading(title, list == RN_INPUTS && !is_saved_model(graph));
    cli_grid grid = {.alignment = "ll"};
    for (size_t i = 0; i < rn_graph_count(graph, list); i++)
        add_name_and_type(&grid, rn_graph_at(graph, list, i));
    if (!rn_graph_count(graph, list))
        puts("  none");
    cli_grid_flush(&grid);
}

/* ---- A SavedModel's signatures ---- */

/* Each line of its description is "input KEY: TYPE" or "output KEY: TYPE". */
static void add_signature(cli_grid *grid, const char *name, const char *lines) {
    do {
        int length = (int)strcspn(lines, "\n"), side = (int)strcspn(lines, " \n"), colon = length;
        while (colon > side && lines[colon] != ':')
            colon--;
        int key = RN_MIN(side + 1, colon), type = RN_MIN(colon + 2, length);
        cli_grid_add(grid, "%s", name);
        cli_grid_add(grid, "%.*s", side, lines);
        cli_grid_add(grid, "%.*s", colon - key, lines + key);
        cli_grid_add(grid, "%.*s", length - type, lines + type);
        name = "";
        lines += length;
    } while (*lines++);
}

static void print_signatures(const rn_graph *graph) {
    static const char prefix[] = "signature:";
    const char *tags = rn_graph_metadata(graph, "tags"),
               *all = rn_graph_metadata(graph, "all_tags");
    const char *chosen = rn_graph_metadata(graph, "signature");
    cli_print_heading("Signatures", true);
    cli_grid grid = {.alignment = "llll"};
    const rn_metadata_info *entry;
    for (size_t i = 0; (entry = rn_graph_metadata_at(graph, i)); i++)
        if (!strncmp(entry->key, prefix, strlen(prefix)))
            add_signature(&grid, entry->key + strlen(prefix), entry->value);
    if (!grid.cells.length)
        puts("  none");
    cli_grid_flush(&grid);
    printf("  These have the tags %s%s%s.\n", tags, all ? "; --tags chooses among " : "",
           all ? all : "");
    if (chosen)
        printf("  What follows is %s; --signature chooses.\n", chosen);
}

/* ---- Counts by op ---- */

typedef struct tally {
    const char *op;
    const rn_value *first;
    size_t position, count;
} tally;

static int compare_ops(const void *left, const void *right) {
    const tally *a = left, *b = right;
    int order = strcmp(a->op, b->op);
    return order ? order : (a->position > b->position) - (a->position < b->position);
}

static int compare_counts(const void *left, const void *right) {
    const tally *a = left, *b = right;
    return a->count == b->count ? compare_ops(a, b) : a->count < b->count ? 1 : -1;
}

/* Prints a count for each distinct result of `op_of`, the commonest first, and returns how many
 * there are. */
static size_t print_counts(const rn_graph *graph, const char *(*op_of)(const rn_value *),
                           const char *title) {
    size_t total = rn_graph_count(graph, RN_NODES), found = 0, kinds = 0;
    tally *tallies = cli_alloc(total, sizeof *tallies);
    for (size_t i = 0; i < total; i++) {
        const rn_value *value = rn_graph_at(graph, RN_NODES, i);
        if (op_of(value))
            tallies[found++] = (tally){op_of(value), value, i, 1};
    }
    qsort(tallies, found, sizeof *tallies, compare_ops);
    for (size_t i = 0; i < found; i++) {
        if (kinds && !strcmp(tallies[kinds - 1].op, tallies[i].op))
            tallies[kinds - 1].count++;
        else
            tallies[kinds++] = tallies[i];
    }
    qsort(tallies, kinds, sizeof *tallies, compare_counts);
    if (kinds)
        cli_print_heading(title, false);
    cli_grid grid = {.alignment = "lrl"};
    for (size_t i = 0; i < kinds; i++) {
        cli_grid_add(&grid, "%s", tallies[i].op);
        cli_grid_add(&grid, "%zu", tallies[i].count);
        cli_grid_add(&grid, "%s%s", tallies[i].count > 1 ? "such as " : "",
                     rn_value_name(tallies[i].first));
    }
    cli_grid_flush(&grid);
    rn_free(tallies);
    return kinds;
}

/* ---- Nodes ---- */

static void add_node(cli_grid *grid, const rn_value *value) {
    add_name_and_type(grid, value);
    cli_grid_add(grid, "%s", rn_value_device(value));
    cli_text_printf(&grid->cells, "%s", rn_value_op(value));
    if (rn_value_unsupported(value))
        cli_text_printf(&grid->cells, " %s", rn_value_unsupported(value));
    const rn_value *input;
    for (size_t i = 0; i < MOST_INPUTS_LISTED && (input = rn_value_input(value, i)); i++)
        cli_text_printf(&grid->cells, "%s%s", i ? ", " : "(", rn_value_name(input));
    if (rn_value_input(value, MOST_INPUTS_LISTED))
        cli_text_printf(&grid->cells, ", ...");
    cli_grid_add(grid, "%s", rn_value_input(value, 0) ? ")" : "");
}

static void print_nodes(const rn_graph *graph, const cli_call *call) {
    size_t count = rn_graph_count(graph, RN_NODES);
    bool would_scroll = cli_terminal_width(stdout) && count > MOST_NODES_ON_A_TERMINAL;
    if (cli_value(call, "summary") ? cli_is_set(call, "summary") : would_scroll) {
        print_counts(graph, rn_value_op, "Nodes by op");
        printf("  %zu in all; --summary=false lists them.\n", count);
        return;
    }
    cli_print_heading("Nodes", false);
    cli_grid grid = {.alignment = "llll"};
    for (size_t i = 0; i < count; i++)
        add_node(&grid, rn_graph_at(graph, RN_NODES, i));
    cli_grid_flush(&grid);
}

/* A model with no default signature shows its choices, since this is where to learn them. */
static cli_status show_choices(const cli_call *call) {
    rn_graph *graph;
    const rn_setting whole[] = {{"nodes", "all"}, {"tags", cli_value(call, "tags")}};
    CLI_TRY(cli_check(rn_graph_load_with(call->operands[0], whole, RN_COUNT(whole), &graph)));
    print_signatures(graph);
    puts("  None is the default; --signature chooses one.");
    rn_graph_free(graph);
    return CLI_DONE;
}

static cli_status show(const cli_call *call) {
    rn_graph *graph;
    rn_status status = cli_model_load(call, &graph);
    if (status == RN_NOT_FOUND && !cli_value(call, "signature") && !cli_value(call, "define") &&
        cli_path_exists(call->operands[0]))
        return show_choices(call);
    CLI_TRY(cli_check(status));
    if (is_saved_model(graph))
        print_signatures(graph);
    print_list(graph, RN_INPUTS, "Inputs");
    print_list(graph, RN_OUTPUTS, "Outputs");
    if (rn_graph_count(graph, RN_VARIABLES))
        print_list(graph, RN_VARIABLES, "Variables");
    if (print_counts(graph, rn_value_unsupported, "Unsupported ops"))
        puts("  One matters only if a fetch needs it, and its results can be fed.");
    print_nodes(graph, call);
    rn_graph_free(graph);
    return CLI_DONE;
}

static const cli_flag flags[] = {
    {"summary", NULL, "Count the nodes by op (default: on a terminal, if there are over 200)"},
    CLI_MODEL_FLAGS,
    {0},
};

const cli_command cli_show = {
    .name = "show",
    .operands = "MODEL",
    .summary = "List a model's inputs, outputs and nodes, with their shapes",
    .flags = flags,
    .run = show,
};
