/* Loading a command's model, with its flags as the loader's settings. */
#include "cli/commands/model.h"

rn_status cli_model_load(const cli_call *call, rn_graph **graph) {
    size_t defines = cli_value_count(call, "define");
    rn_setting *settings = cli_alloc(defines + 3, sizeof *settings);
    for (size_t i = 0; i < defines; i++)
        settings[i] = (rn_setting){"define", cli_value_at(call, "define", i)};
    settings[defines] = (rn_setting){"signature", cli_value(call, "signature")};
    settings[defines + 1] = (rn_setting){"tags", cli_value(call, "tags")};
    settings[defines + 2] = (rn_setting){"weights", call->command->only_plans ? "lazy" : NULL};
    rn_status status = rn_graph_load_with(call->operands[0], settings, defines + 3, graph);
    rn_free(settings);
    return status;
}

/* A name may mean an input to a feed and another value to a fetch, which is then NAME:fetched. A
 * signature's key can, and so can an input that a block binds again. */
rn_status cli_model_find_fetch(const rn_graph *graph, const char *name, const rn_value **value) {
    rn_text fetched = {0};
    cli_text_printf(&fetched, "%s:fetched", name);
    rn_status status = rn_graph_find(graph, fetched.chars, value);
    rn_text_release(&fetched);
    return status ? rn_graph_find(graph, name, value) : RN_OK;
}
