/* Loading a command's model, with its flags as the loader's settings. */
#include "cli/commands/model.h"

#include <string.h>

rn_status cli_model_load(const cli_call *call, rn_graph **graph) {
    const rn_setting settings[] = {{"signature", cli_value(call, "signature")},
                                   {"tags", cli_value(call, "tags")}};
    return rn_graph_load_with(call->operands[0], settings, RN_COUNT(settings), graph);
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
