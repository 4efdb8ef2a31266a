/* Importing a GraphDef, in binary or as text, from its bytes to a committed graph. */
#include "formats/graphdef/graphdef.h"

#include <inttypes.h>

#include "formats/graphdef/importer.h"
#include "formats/graphdef/text/schema.h"
#include "graph/metadata.h"

bool rn_graphdef_recognises(const uint8_t *bytes, size_t size) {
    enum { NODE = 1 << 3 | RN_WIRE_BYTES, LIBRARY = 2 << 3 | RN_WIRE_BYTES };
    enum { VERSIONS = 4 << 3 | RN_WIRE_BYTES };
    return size && (*bytes == NODE || *bytes == LIBRARY || *bytes == VERSIONS);
}

bool rn_graphdef_recognises_text(const uint8_t *bytes, size_t size) {
    return rn_tf_text_recognises(rn_tf_graph_schema, bytes, size);
}

/* TensorFlow wants a table's initialiser to be run first. What it would put there is known, so it
 * is run here. */
static rn_status import(rn_tf_importer *importer, rn_tf_edges *initializers) {
    rn_tf_file *file = &importer->file;
    RN_TRY(rn_tf_read_graph(file, file->root));
    RN_TRY(rn_tf_list_table_initializers(&file->main, initializers));
    RN_TRY(rn_tf_initialize(importer, initializers));
    RN_TRY(rn_tf_build_main(importer, NULL));
    if (!file->producer)
        return RN_OK;
    return rn_graph_add_metadata_text(importer->graph, "graph_def_version",
                                      rn_label_printf("%" PRId64, file->producer).text);
}

rn_status rn_graphdef_read(rn_graph *graph, const char *path, rn_blob *blob) {
    rn_tf_importer importer;
    rn_tf_edges initializers = {0};
    rn_tf_importer_open(&importer, graph, blob);
    rn_status status = rn_tf_importer_close(&importer, import(&importer, &initializers));
    rn_free(initializers.items);
    return rn_annotate(status, "%s", path);
}

rn_status rn_graphdef_read_text(rn_graph *graph, const char *path, rn_blob *blob) {
    return rn_tf_text_read(rn_tf_graph_schema, rn_graphdef_read, graph, path, blob);
}
