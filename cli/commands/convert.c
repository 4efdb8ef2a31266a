/* runnel convert: writes a model as source in the graph language, with its weights beside it. */
#include <string.h>

#include "cli/commands/model.h"
#include "cli/io/output.h"
#include "cli/io/tensors.h"
#include "cli/ui/command.h"

/* The values that a repeated flag names. Release them with rn_free(items). */
typedef struct values {
    const rn_value **items;
    size_t count;
} values;

static cli_status find_values(const rn_graph *graph, const cli_call *call, const char *flag,
                              values *out) {
    out->count = cli_value_count(call, flag);
    out->items = cli_alloc(out->count, sizeof(const rn_value *));
    for (size_t i = 0; i < out->count; i++) {
        const char *name = cli_value_at(call, flag, i);
        rn_status status = strcmp(flag, "fetch") == 0
                               ? cli_model_find_fetch(graph, name, &out->items[i])
                               : rn_graph_find(graph, name, &out->items[i]);
        CLI_TRY(cli_check_in(cli_flag_label(flag).text, status));
    }
    return CLI_DONE;
}

static bool has_unsupported_op(const rn_graph *graph) {
    for (size_t i = 0; i < rn_graph_count(graph, RN_NODES); i++)
        if (rn_value_unsupported(rn_graph_at(graph, RN_NODES, i)))
            return true;
    return false;
}

static cli_status check(const rn_graph *graph, rn_status status) {
    if (status != RN_UNSUPPORTED || !has_unsupported_op(graph))
        return cli_check(status);
    return cli_fail(
        "%s\nTo convert a part, name its inputs with --feed or its outputs with --fetch.",
        rn_error_message());
}

/* Replaces the graph by its changed copy, if the call that made the copy succeeded. */
static cli_status adopt_copy(rn_status status, rn_graph *const *copy, rn_graph **graph) {
    CLI_TRY(check(*graph, status));
    rn_graph_free(*graph);
    *graph = *copy;
    return CLI_DONE;
}

static cli_status cut(const cli_call *call, rn_graph **graph) {
    values feeds = {0}, fetches = {0};
    rn_graph *copy = NULL;
    cli_status status = find_values(*graph, call, "feed", &feeds);
    if (!status)
        status = find_values(*graph, call, "fetch", &fetches);
    if (!status && (feeds.count || fetches.count))
        status = adopt_copy(
            rn_graph_cut(*graph, feeds.items, feeds.count, fetches.items, fetches.count, &copy),
            &copy, graph);
    rn_free(feeds.items);
    rn_free(fetches.items);
    return status;
}

/* The constants that are named go first, as a copy may drop the names of small ones. */
static cli_status unfreeze(const cli_call *call, rn_graph **graph) {
    values named = {0};
    rn_graph *copy = NULL;
    cli_status status = find_values(*graph, call, "variable", &named);
    if (!status && named.count)
        status =
            adopt_copy(rn_graph_unfreeze(*graph, named.items, named.count, &copy), &copy, graph);
    rn_free(named.items);
    if (status || !cli_is_set(call, "trainable"))
        return status;
    return adopt_copy(rn_graph_unfreeze(*graph, NULL, 0, &copy), &copy, graph);
}

static void describe(const rn_graph *saved, const cli_call *call, bool had_inputs) {
    size_t inputs = rn_graph_count(saved, RN_INPUTS), outputs = rn_graph_count(saved, RN_OUTPUTS);
    size_t variables = rn_graph_count(saved, RN_VARIABLES);
    for (size_t i = 0; !had_inputs && i < inputs; i++)
        cli_say(RN_LOG_WARNING,
                "'%s' is now an input, as runnel cannot run the ops that compute it",
                rn_value_name(rn_graph_at(saved, RN_INPUTS, i)));
    if (!call->quiet)
        cli_say(RN_LOG_INFO, "wrote %s, with %zu input%s, %zu output%s and %zu variable%s",
                call->operands[1], inputs, cli_plural(inputs), outputs, cli_plural(outputs),
                variables, cli_plural(variables));
}

static cli_status convert_graph(const cli_call *call, rn_graph **graph) {
    const char *path = call->operands[1];
    bool had_inputs = rn_graph_count(*graph, RN_INPUTS) || cli_value(call, "feed");
    CLI_TRY(cut(call, graph));
    CLI_TRY(unfreeze(call, graph));
    CLI_TRY(check(*graph, rn_graph_save(*graph, path)));
    rn_graph *saved = NULL;
    CLI_TRY(adopt_copy(rn_graph_load(path, &saved), &saved, graph));
    describe(saved, call, had_inputs);
    return CLI_DONE;
}

static cli_status convert(const cli_call *call) {
    const char *path = call->operands[1], *extension = strrchr(path, '.');
    /* Swapped or repeated operands must not overwrite the model. */
    if (!extension || !rn_equal_ignoring_case(extension, ".rnl"))
        return cli_misuse("the name of the file to write must end in .rnl, and '%s' does not",
                          path);
    CLI_TRY(cli_output_check(path));
    rn_graph *graph = NULL;
    CLI_TRY(cli_check(cli_model_load(call, &graph)));
    cli_status status = convert_graph(call, &graph);
    rn_graph_free(graph);
    return status;
}

static const cli_flag flags[] = {
    {"feed", "NAME", "Make that value an input, and drop what only it needs"},
    {"fetch", "NAME", "Make that value an output (default: the model's outputs)"},
    {"trainable", NULL, "Make the weights variables"},
    {"variable", "NAME", "Make that constant a variable"},
    CLI_MODEL_FLAGS,
    {0},
};

const cli_command cli_convert = {
    .name = "convert",
    .operands = "MODEL OUT.rnl",
    .summary = "Write a model as readable source, with its weights beside it",
    .details = "The weights go to OUT.safetensors, or if that holds something else to\n"
               "OUT-2.safetensors and so on. --feed, --fetch and --variable may be repeated.\n\n"
               "  runnel convert model.onnx model.rnl --trainable\n"
               "  runnel convert speech.pb speech.rnl --feed Mfcc:0 --fetch labels_softmax",
    .flags = flags,
    .run = convert,
};
