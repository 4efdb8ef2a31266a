/* Loading a command's model, with its flags as the loader's settings. */
#include "cli/commands/model.h"

#include <string.h>

rn_status cli_model_load(const cli_call *call, rn_graph **graph) {
    size_t defines = cli_value_count(call, "define");
    rn_setting *settings = cli_alloc(defines + 2, sizeof *settings);
    for (size_t i = 0; i < defines; i++)
        settings[i] = (rn_setting){"define", cli_value_at(call, "define", i)};
    settings[defines] = (rn_setting){"signature", cli_value(call, "signature")};
    settings[defines + 1] = (rn_setting){"tags", cli_value(call, "tags")};
    rn_status status = rn_graph_load_with(call->operands[0], settings, defines + 2, graph);
    rn_free(settings);
    return status;
}

/* A signature's key may name both an input and an output, which is then listed as KEY:fetched. */
rn_status cli_model_find_fetch(const rn_graph *graph, const char *name, const rn_value **value) {
    size_t length = strlen(name);
    for (size_t i = 0; (*value = rn_graph_at(graph, RN_OUTPUTS, i)); i++) {
        const char *own = rn_value_name(*value);
        if (!strncmp(own, name, length) && !strcmp(own + length, ":fetched"))
            return RN_OK;
    }
    return rn_graph_find(graph, name, value);
}
