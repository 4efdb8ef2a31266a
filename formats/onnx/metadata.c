/* A model's metadata: the fields that describe it, and then its own keys and values. */
#include "graph/metadata.h"

#include <inttypes.h>

#include "formats/onnx/metadata.h"

enum {
    MODEL_VERSION = 5,
    MODEL_GRAPH = 7,
    MODEL_METADATA = 14,
    GRAPH_NAME = 2,
    KEY = 1,
    VALUE = 2
};

static rn_bytes bytes_of(rn_message string) {
    return (rn_bytes){string.at, rn_message_size(string)};
}

rn_status rn_onnx_read_metadata(rn_graph *graph, rn_message model) {
    static const struct {
        char key[17];
        uint8_t field;
    } texts[] = {{"producer_name", 2}, {"producer_version", 3}, {"domain", 4}, {"doc_string", 6}};
    for (size_t i = 0; i < RN_COUNT(texts); i++)
        RN_TRY(rn_import_metadata(graph, texts[i].key, rn_message_body(model, texts[i].field)));
    RN_TRY(rn_import_metadata(graph, "graph_name",
                              rn_message_body(rn_message_body(model, MODEL_GRAPH), GRAPH_NAME)));
    int64_t version = rn_message_int(model, MODEL_VERSION);
    if (version)
        RN_TRY(rn_graph_add_metadata_text(graph, "model_version",
                                          rn_label_printf("%" PRId64, version).text));
    for (rn_field field; rn_message_seek(&model, MODEL_METADATA, &field);) {
        rn_message entry = rn_field_body(&field);
        RN_TRY(rn_graph_add_metadata(graph, bytes_of(rn_message_body(entry, KEY)),
                                     bytes_of(rn_message_body(entry, VALUE))));
    }
    return RN_OK;
}
