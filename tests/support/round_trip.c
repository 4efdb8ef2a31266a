/* Graphs that are saved as source and loaded again. */
#include "tests/support/round_trip.h"

#include <string.h>

#include "base/platform/file.h"
#include "base/platform/system.h"
#include "base/text.h"

static rn_text source;

static void keep_source(const char *path, const char *weights) {
    rn_blob *blob = NULL;
    assert_ok(rn_blob_read(path, &blob));
    rn_text whole = {0};
    rn_text_append(&whole, (const char *)blob->bytes, blob->size);
    rn_blob_release(blob);
    rn_text_release(&source);
    const char *rest = strchr(rn_text_chars(&whole), '\n') + 1;
    for (const char *at; (at = strstr(rest, weights)); rest = at + strlen(weights))
        rn_text_printf(&source, "%.*sw", (int)(at - rest), rest);
    rn_text_printf(&source, "%s", rest);
    rn_text_release(&whole);
}

rn_status round_trip(const rn_graph *graph, rn_graph **out) {
    int id = (int)rn_system_process_id();
    rn_label path = rn_label_printf("round-trip-%d.rnl", id);
    rn_label weights = rn_label_printf("round-trip-%d.safetensors", id);
    *out = NULL;
    RN_TRY(rn_graph_save(graph, path.text));
    keep_source(path.text, weights.text);
    rn_status status = rn_graph_load(path.text, out);
    rn_file_remove(path.text);
    rn_file_remove(weights.text);
    return status;
}

const char *round_trip_source(void) {
    return rn_text_chars(&source);
}

rn_status model_case_check_converted(const model_case *c, const char *settings) {
    rn_graph *graph = NULL, *converted = NULL;
    RN_TRY(model_case_load(c, &graph));
    rn_status status = round_trip(graph, &converted);
    rn_graph_free(graph);
    if (!status)
        status = model_case_run(c, converted, settings);
    rn_graph_free(converted);
    return status;
}
