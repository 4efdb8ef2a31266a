/* Loading the MODEL of a command, with the flags that choose within it. */
#ifndef CLI_COMMANDS_MODEL_H
#define CLI_COMMANDS_MODEL_H

#include "cli/ui/command.h"

/* The rows of a flag table for a command that takes a model. */
// clang-format off
#define CLI_MODEL_FLAGS                                                                \
    {"signature", "NAME", "The signature of a SavedModel to use (default: serving_default)"}, \
    {"tags", "A,B", "The tags of the graph to use in a SavedModel (default: serve)"}, \
    {"define", "NAME=VALUE", "Replace a top-level const of a .rnl model; may be repeated"}
// clang-format on

/* Loads the first operand. It prints nothing, so pass the result to cli_check. */
rn_status cli_model_load(const cli_call *call, rn_graph **graph);
/* As rn_graph_find, but for the value that fetching the name gives. */
rn_status cli_model_find_fetch(const rn_graph *graph, const char *name, const rn_value **value);

#endif
