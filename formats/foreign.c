/* Recognises other tools' models by their magic numbers, and gives one line that converts each. */
#include "formats/foreign.h"

#include <string.h>

#include "formats/bundle/sorted_table.h"

typedef struct file_kind {
    uint8_t offset;
    const char *magic, *description;
    const char *before, *after; /* the line, which has the path between them */
} file_kind;

#define KERAS(offset, magic)                                                            \
    {                                                                                   \
        offset, magic, "a Keras model. This line of Python exports it as a SavedModel", \
            "import keras; keras.models.load_model(\"",                                 \
            "\", compile=False).export(\"saved_model\")"                                \
    }

enum { ZIP_FIRST_NAME = 30, FLATBUFFER_IDENTIFIER = 4 };

static const file_kind kinds[] = {
    KERAS(0, "\x89HDF\r\n\x1a\n"),
    KERAS(ZIP_FIRST_NAME, "metadata.json"),
    KERAS(ZIP_FIRST_NAME, "config.json"),
    {FLATBUFFER_IDENTIFIER, "TFL3",
     "a TensorFlow Lite model. With the package tf2onnx, this line of Python converts it to ONNX",
     "import tf2onnx; tf2onnx.convert.from_tflite(\"", "\", output_path=\"model.onnx\")"},
    {FLATBUFFER_IDENTIFIER, "ORTM",
     "in ONNX Runtime's own format. Load the ONNX model that it was made from, whose ops are not "
     "fused. Without that, this line of Python converts it to ONNX",
     "import onnxruntime as ort; o = ort.SessionOptions(); o.optimized_model_filepath = "
     "\"model.onnx\"; o.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL; "
     "ort.InferenceSession(\"",
     "\", o)"},
};

static bool holds_at(const uint8_t *bytes, size_t size, size_t offset, const char *text) {
    size_t length = strlen(text);
    return offset <= size && length <= size - offset && !memcmp(bytes + offset, text, length);
}

static const file_kind *kind_of(const uint8_t *bytes, size_t size) {
    for (const file_kind *kind = kinds; kind < kinds + RN_COUNT(kinds); kind++) {
        /* A flatbuffer opens with a small offset, whose last byte is zero as no text's is. */
        bool fits = kind->offset == ZIP_FIRST_NAME ? holds_at(bytes, size, 0, "PK\3\4")
                                                   : !kind->offset || (size > 3 && !bytes[3]);
        if (fits && holds_at(bytes, size, kind->offset, kind->magic))
            return kind;
    }
    return NULL;
}

bool rn_foreign_recognises(const uint8_t *bytes, size_t size) {
    return kind_of(bytes, size) || rn_sorted_table_recognises(bytes, size) ||
           holds_at(bytes, size, 0, "model_checkpoint_path:");
}

rn_status rn_foreign_read(rn_graph *graph, const char *path, rn_blob *blob) {
    (void)graph;
    const file_kind *kind = kind_of(blob->bytes, blob->size);
    if (!kind)
        return rn_fail(RN_UNSUPPORTED,
                       "%s is a part of a checkpoint, and holds no graph. Load the model's "
                       "SavedModel, or the .meta file beside it",
                       path);
    rn_text quoted = {0};
    for (const char *at = path; *at; at++)
        rn_text_printf(&quoted, "%s%c", *at == '\\' || *at == '"' ? "\\" : "", *at);
    rn_set_error("%s is %s, which runnel reads:\n  %s%s%s", path, kind->description, kind->before,
                 rn_text_chars(&quoted), kind->after);
    rn_text_release(&quoted);
    return RN_UNSUPPORTED;
}
