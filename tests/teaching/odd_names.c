/* Stands in for the loader. The "model" is a list of names, each ended by a NUL: an input, and
 * then a chain of ops that go back and forth between a GPU and the CPU. */
#include <stdio.h>
#include <string.h>

#include "runnel.h"

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's name */
rn_status __wrap_rn_graph_load_with(const char *path, const rn_setting *settings, size_t count,
                                    rn_graph **graph) {
    (void)settings;
    (void)count;
    char names[4096] = "";
    FILE *file = fopen(path, "rb");
    if (!file)
        return RN_NOT_FOUND;
    size_t size = fread(names, 1, sizeof names - 1, file);
    fclose(file);
    if (rn_graph_create(graph))
        return RN_OUT_OF_MEMORY;
    const rn_value *value = rn_graph_input(*graph, names, "f32[256, 256]");
    for (size_t at = strlen(names) + 1, i = 0; at < size; at += strlen(names + at) + 1, i++) {
        rn_graph_push_device(*graph, i % 2 ? "/CPU:0" : "/GPU:0");
        value = rn_graph_op(*graph, names + at, "tanh", &value, 1, NULL);
        rn_graph_pop_device(*graph);
    }
    return rn_graph_status(*graph);
}
