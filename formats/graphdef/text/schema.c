/* The fields of TensorFlow's messages. Those that decide a result are closed, so that a misspelt
 * field is an error and not a default. */
#include "formats/graphdef/text/schema.h"

#include <string.h>

#include "base/text.h"

/* clang-format off */
#define MESSAGE(name, number, fields) {name, number, RN_TF_TEXT_MESSAGE, fields}
#define STRING(name, number) {name, number, RN_TF_TEXT_STRING, NULL}
#define INTEGER(name, number) {name, number, RN_TF_TEXT_INTEGER, NULL}
#define FLOAT(name, number) {name, number, RN_TF_TEXT_FLOAT, NULL}
#define DOUBLE(name, number) {name, number, RN_TF_TEXT_DOUBLE, NULL}
#define SKIPPED(name) {name, 0, RN_TF_TEXT_SKIPPED, NULL}
#define CLOSED {NULL, 0, RN_TF_TEXT_SKIPPED, NULL}
#define OPEN {NULL, 1, RN_TF_TEXT_SKIPPED, NULL}
#define ENTRY(fields) {STRING("key", 1), MESSAGE("value", 2, fields), CLOSED}

typedef const rn_tf_text_field field;

static field dim[] = {INTEGER("size", 1), STRING("name", 2), CLOSED};
static field shape[] = {MESSAGE("dim", 2, dim), INTEGER("unknown_rank", 3), CLOSED};
static field tensor[] = {
    INTEGER("dtype", 1), MESSAGE("tensor_shape", 2, shape), INTEGER("version_number", 3),
    STRING("tensor_content", 4), FLOAT("float_val", 5), DOUBLE("double_val", 6),
    INTEGER("int_val", 7), STRING("string_val", 8), FLOAT("scomplex_val", 9),
    INTEGER("int64_val", 10), INTEGER("bool_val", 11), DOUBLE("dcomplex_val", 12),
    INTEGER("half_val", 13), SKIPPED("resource_handle_val"), SKIPPED("variant_val"),
    INTEGER("uint32_val", 16), INTEGER("uint64_val", 17), STRING("float8_val", 18), CLOSED};

#define VALUES                                                                            \
    STRING("s", 2), INTEGER("i", 3), FLOAT("f", 4), INTEGER("b", 5), INTEGER("type", 6), \
    MESSAGE("shape", 7, shape), MESSAGE("tensor", 8, tensor)

static field attribute[3];
static field function_name[] = {STRING("name", 1), MESSAGE("attr", 2, attribute), CLOSED};
static field list[] = {VALUES, MESSAGE("func", 9, function_name), CLOSED};
static field value[] = {
    MESSAGE("list", 1, list), VALUES, STRING("placeholder", 9), MESSAGE("func", 10, function_name),
    CLOSED};
static field attribute[3] = ENTRY(value);

static field node[] = {
    STRING("name", 1), STRING("op", 2), STRING("input", 3), STRING("device", 4),
    MESSAGE("attr", 5, attribute), SKIPPED("experimental_debug_info"),
    SKIPPED("experimental_type"), CLOSED};
static field argument[] = {STRING("name", 1), INTEGER("type", 3), STRING("type_attr", 4), OPEN};
static field op[] = {
    STRING("name", 1), MESSAGE("input_arg", 2, argument), MESSAGE("output_arg", 3, argument), OPEN};
static field result[] = {STRING("key", 1), STRING("value", 2), CLOSED};
static field function[] = {
    MESSAGE("signature", 1, op), MESSAGE("node_def", 3, node), MESSAGE("ret", 4, result),
    MESSAGE("attr", 5, attribute), MESSAGE("control_ret", 6, result), SKIPPED("arg_attr"),
    SKIPPED("resource_arg_unique_id"), CLOSED};
static field library[] = {MESSAGE("function", 1, function), OPEN};
static field versions[] = {INTEGER("producer", 1), INTEGER("min_consumer", 2), OPEN};

field rn_tf_graph_schema[] = {
    MESSAGE("node", 1, node), MESSAGE("library", 2, library), INTEGER("version", 3),
    MESSAGE("versions", 4, versions), SKIPPED("debug_info"), CLOSED};

static field information[] = {
    STRING("meta_graph_version", 1), STRING("tags", 4), STRING("tensorflow_version", 5),
    STRING("tensorflow_git_version", 6), INTEGER("stripped_default_attrs", 7), OPEN};
static field saver[] = {
    STRING("filename_tensor_name", 1), STRING("save_tensor_name", 2), STRING("restore_op_name", 3),
    OPEN};
static field tensor_info[] = {
    STRING("name", 1), INTEGER("dtype", 2), MESSAGE("tensor_shape", 3, shape), OPEN};
static field keyed_tensor[] = ENTRY(tensor_info);
static field signature[] = {
    MESSAGE("inputs", 1, keyed_tensor), MESSAGE("outputs", 2, keyed_tensor),
    STRING("method_name", 3), OPEN};
static field keyed_signature[] = ENTRY(signature);
static field asset[] = {MESSAGE("tensor_info", 1, tensor_info), STRING("filename", 2), CLOSED};

static field any[] = {
    STRING("type_url", 1), STRING("value", 2),
    MESSAGE("[type.googleapis.com/tensorflow.AssetFileDef]", 2, asset), OPEN};
static field strings[] = {STRING("value", 1), CLOSED};
static field anys[] = {MESSAGE("value", 1, any), CLOSED};
static field collection[] = {
    MESSAGE("node_list", 1, strings), MESSAGE("bytes_list", 2, strings),
    MESSAGE("any_list", 5, anys), OPEN};
static field keyed_collection[] = ENTRY(collection);

static field child[] = {INTEGER("node_id", 1), STRING("local_name", 2), OPEN};
static field variable[] = {INTEGER("trainable", 3), OPEN};
static field object[] = {MESSAGE("children", 1, child), MESSAGE("variable", 7, variable), OPEN};
static field objects[] = {MESSAGE("nodes", 1, object), OPEN};

field rn_tf_meta_graph_schema[] = {
    MESSAGE("meta_info_def", 1, information), MESSAGE("graph_def", 2, rn_tf_graph_schema),
    MESSAGE("saver_def", 3, saver), MESSAGE("collection_def", 4, keyed_collection),
    MESSAGE("signature_def", 5, keyed_signature), MESSAGE("asset_file_def", 6, asset),
    MESSAGE("object_graph_def", 7, objects), CLOSED};

field rn_tf_saved_model_schema[] = {
    INTEGER("saved_model_schema_version", 1), MESSAGE("meta_graphs", 2, rn_tf_meta_graph_schema),
    CLOSED};
/* clang-format on */

/* In the order of their numbers. */
static const char dtypes[] =
    "INVALID|FLOAT|DOUBLE|INT32|UINT8|INT16|INT8|STRING|COMPLEX64|INT64|BOOL|QINT8|QUINT8|QINT32|"
    "BFLOAT16|QINT16|QUINT16|UINT16|COMPLEX128|HALF|RESOURCE|VARIANT|UINT32|UINT64|FLOAT8_E5M2|"
    "FLOAT8_E4M3FN|FLOAT8_E4M3FNUZ|FLOAT8_E4M3B11FNUZ|FLOAT8_E5M2FNUZ|INT4|UINT4|INT2|UINT2";

bool rn_tf_enum_value(const char *word, uint64_t *out) {
    enum { REFERENCE = 100 }; /* added for a dtype that ends in _REF */
    int truth = rn_choice_index("false|true|f|t", word);
    if (truth >= 0) {
        *out = (uint64_t)truth % 2;
        return true;
    }
    if (strncmp(word, "DT_", 3) != 0)
        return false;
    const char *name = word + 3, *suffix = strrchr(name, '_');
    bool is_reference = suffix && !strcmp(suffix, "_REF");
    int length = (int)(is_reference ? (size_t)(suffix - name) : strlen(name));
    int code = rn_choice_index(dtypes, rn_label_printf("%.*s", length, name).text);
    *out = (uint64_t)code + (is_reference ? REFERENCE : 0);
    return code >= 0;
}
