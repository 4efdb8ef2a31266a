/* Passes a command's flags to the loader as its settings. */
#include "cli/commands/model.h"

rn_status cli_model_load(const cli_call *call, rn_graph **graph) {
    const rn_setting settings[] = {{"signature", cli_value(call, "signature")},
                                   {"tags", cli_value(call, "tags")}};
    return rn_graph_load_with(call->operands[0], settings, RN_COUNT(settings), graph);
}
