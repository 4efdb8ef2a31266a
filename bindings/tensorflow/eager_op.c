/* Eager ops: collects their inputs and attributes, writes them as a GraphDef, and runs that. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bindings/tensorflow/eager.h"

/* The numbers of the fields, from TensorFlow's graph.proto and those that it imports. */
enum { GRAPH_NODE = 1, GRAPH_VERSIONS = 4, VERSIONS_PRODUCER = 1 };
enum { NODE_NAME = 1, NODE_OP, NODE_INPUT, NODE_ATTR = 5 };
enum { ATTR_LIST = 1, ATTR_STRING, ATTR_INT, ATTR_FLOAT, ATTR_BOOL, ATTR_TYPE, ATTR_SHAPE };
enum { SHAPE_DIM = 2, DIM_SIZE = 1 };
/* From this version on, a shape with no dimensions is a scalar's, and is not unknown. */
enum { PRODUCER = 22 };

struct TFE_Op {
    rn_libtf_settable base;
    TFE_Context *context;
    rn_libtf_writer inputs;     /* an array of references to TF_Tensors */
    rn_libtf_writer attributes; /* fields of a NodeDef */
    char type[];
};

static TF_Tensor **inputs_of(const TFE_Op *op, size_t *count) {
    *count = op->inputs.size / sizeof(TF_Tensor *);
    return (void *)op->inputs.bytes;
}

static void clear(TFE_Op *op) {
    size_t count;
    TF_Tensor **inputs = inputs_of(op, &count);
    for (size_t i = 0; i < count; i++)
        TF_DeleteTensor(inputs[i]);
    free(op->inputs.bytes);
    free(op->attributes.bytes);
    op->inputs = op->attributes = (rn_libtf_writer){0};
}

TFE_Op *TFE_NewOp(TFE_Context *context, const char *type, TF_Status *status) {
    TFE_Op *op = calloc(1, sizeof *op + strlen(type) + 1);
    if (!op) {
        rn_libtf_out_of_memory(status);
        return NULL;
    }
    op->context = context;
    memcpy(op->type, type, strlen(type) + 1);
    TF_SetStatus(status, TF_OK, NULL);
    return op;
}

void TFE_DeleteOp(TFE_Op *op) {
    if (op)
        clear(op);
    free(op);
}

void TFE_OpAddInput(TFE_Op *op, TFE_TensorHandle *input, TF_Status *status) {
    TF_Tensor *tensor = TFE_TensorHandleResolve(input, status);
    if (!tensor)
        return;
    rn_libtf_write_raw(&op->inputs, &tensor, sizeof(TF_Tensor *));
    if (!op->inputs.is_out_of_memory)
        return;
    TF_DeleteTensor(tensor);
    rn_libtf_out_of_memory(status);
}

void TFE_OpAddInputList(TFE_Op *op, TFE_TensorHandle **inputs, int count, TF_Status *status) {
    TF_SetStatus(status, TF_OK, NULL);
    for (int i = 0; i < count && TF_GetCode(status) == TF_OK; i++)
        TFE_OpAddInput(op, inputs[i], status);
}

/* ---- Attributes ---- */

/* Where an entry of the map of attributes starts, and where its value does. */
typedef struct attribute {
    size_t entry, value;
} attribute;

static attribute begin_attribute(rn_libtf_writer *node, const char *name) {
    size_t entry = rn_libtf_begin_message(node, NODE_ATTR);
    rn_libtf_write_string(node, RN_LIBTF_MAP_KEY, name);
    return (attribute){entry, rn_libtf_begin_message(node, RN_LIBTF_MAP_VALUE)};
}

static void end_attribute(rn_libtf_writer *node, attribute begun) {
    rn_libtf_end_message(node, begun.value);
    rn_libtf_end_message(node, begun.entry);
}

static void write_number(rn_libtf_writer *node, const char *name, int field, int64_t value) {
    attribute begun = begin_attribute(node, name);
    rn_libtf_write_int(node, field, value);
    end_attribute(node, begun);
}

void TFE_OpSetAttrInt(TFE_Op *op, const char *name, int64_t value) {
    write_number(&op->attributes, name, ATTR_INT, value);
}

void TFE_OpSetAttrBool(TFE_Op *op, const char *name, unsigned char value) {
    write_number(&op->attributes, name, ATTR_BOOL, value != 0);
}

void TFE_OpSetAttrType(TFE_Op *op, const char *name, TF_DataType value) {
    write_number(&op->attributes, name, ATTR_TYPE, value);
}

void TFE_OpSetAttrFloat(TFE_Op *op, const char *name, float value) {
    attribute begun = begin_attribute(&op->attributes, name);
    rn_libtf_write_float(&op->attributes, ATTR_FLOAT, value);
    end_attribute(&op->attributes, begun);
}

void TFE_OpSetAttrString(TFE_Op *op, const char *name, const void *value, size_t length) {
    attribute begun = begin_attribute(&op->attributes, name);
    rn_libtf_write_bytes(&op->attributes, ATTR_STRING, value, length);
    end_attribute(&op->attributes, begun);
}

void TFE_OpSetAttrIntList(TFE_Op *op, const char *name, const int64_t *values, int count) {
    attribute begun = begin_attribute(&op->attributes, name);
    size_t list = rn_libtf_begin_message(&op->attributes, ATTR_LIST);
    for (int i = 0; i < count; i++)
        rn_libtf_write_int(&op->attributes, ATTR_INT, values[i]);
    rn_libtf_end_message(&op->attributes, list);
    end_attribute(&op->attributes, begun);
}

/* Reads back the one field of an attribute's value, unless the op has no such attribute. */
static void read_attribute(const TFE_Op *op, const char *name, rn_libtf_field *value) {
    rn_libtf_reader attributes = {op->attributes.bytes, op->attributes.size};
    for (rn_libtf_field entry, key, held; rn_libtf_read_field(&attributes, &entry);)
        if (rn_libtf_read_field(&entry.body, &key) && rn_libtf_reader_equals(key.body, name) &&
            rn_libtf_read_field(&entry.body, &held))
            rn_libtf_read_field(&held.body, value);
}

/* ---- Executing ---- */

/* It declares only the rank, so that one session serves every size. */
static void write_placeholder(rn_libtf_writer *graph, const char *name, const TF_Tensor *tensor) {
    size_t node = rn_libtf_begin_message(graph, GRAPH_NODE);
    rn_libtf_write_string(graph, NODE_NAME, name);
    rn_libtf_write_string(graph, NODE_OP, "Placeholder");
    write_number(graph, "dtype", ATTR_TYPE, tensor->type);
    attribute begun = begin_attribute(graph, "shape");
    size_t shape = rn_libtf_begin_message(graph, ATTR_SHAPE);
    for (int axis = 0; axis < tensor->rank; axis++) {
        size_t dim = rn_libtf_begin_message(graph, SHAPE_DIM);
        rn_libtf_write_int(graph, DIM_SIZE, -1);
        rn_libtf_end_message(graph, dim);
    }
    rn_libtf_end_message(graph, shape);
    end_attribute(graph, begun);
    rn_libtf_end_message(graph, node);
}

typedef struct input_name {
    char text[32];
} input_name;

static input_name name_of_input(size_t index) {
    input_name name;
    snprintf(name.text, sizeof name.text, "input_%zu", index);
    return name;
}

/* The inputs come first, and then the op, which is named after its type. */
static void write_graph(rn_libtf_writer *graph, const TFE_Op *op) {
    size_t count;
    TF_Tensor **inputs = inputs_of(op, &count);
    for (size_t i = 0; i < count; i++)
        write_placeholder(graph, name_of_input(i).text, inputs[i]);
    size_t node = rn_libtf_begin_message(graph, GRAPH_NODE);
    rn_libtf_write_string(graph, NODE_NAME, op->type);
    rn_libtf_write_string(graph, NODE_OP, op->type);
    for (size_t i = 0; i < count; i++)
        rn_libtf_write_string(graph, NODE_INPUT, name_of_input(i).text);
    rn_libtf_write_raw(graph, op->attributes.bytes, op->attributes.size);
    rn_libtf_end_message(graph, node);
    size_t versions = rn_libtf_begin_message(graph, GRAPH_VERSIONS);
    rn_libtf_write_int(graph, VERSIONS_PRODUCER, PRODUCER);
    rn_libtf_end_message(graph, versions);
}

static void run_kernel(const TFE_Op *op, const rn_libtf_kernel *kernel, TF_Tensor **results,
                       int *count, TF_Status *status) {
    size_t input_count;
    TF_Tensor **inputs = inputs_of(op, &input_count);
    TF_Operation *nodes = kernel->graph->first->operations, *node = &nodes[input_count];
    int output_count = TF_OperationNumOutputs(node);
    TF_Output *edges = calloc(input_count + (size_t)output_count + 1, sizeof *edges);
    if (!edges) {
        rn_libtf_out_of_memory(status);
    } else if (output_count > *count) {
        rn_libtf_fail(status, TF_INVALID_ARGUMENT, "%s gives %d results, and there is room for %d",
                      op->type, output_count, *count);
    } else {
        for (size_t i = 0; i < input_count; i++)
            edges[i].oper = &nodes[i];
        for (int i = 0; i < output_count; i++)
            edges[input_count + (size_t)i] = (TF_Output){node, i};
        TF_SessionRun(kernel->session, NULL, edges, inputs, (int)input_count, edges + input_count,
                      results, output_count, &(const TF_Operation *){node}, !output_count, NULL,
                      status);
        *count = output_count;
    }
    free(edges);
}

static void import_and_run(const TFE_Op *op, TF_Tensor **results, int *count, TF_Status *status) {
    rn_libtf_writer graph = {0};
    write_graph(&graph, op);
    rn_libtf_kernel *kernel =
        graph.is_out_of_memory ? NULL : rn_libtf_kernel_find(op->context, &graph, status);
    if (kernel)
        run_kernel(op, kernel, results, count, status);
    else if (graph.is_out_of_memory)
        rn_libtf_out_of_memory(status);
    rn_libtf_kernel_release(kernel);
    free(graph.bytes);
}

/* Bindings print tensors with this op. Its result is a string, so runnel cannot run it. */
static void format_string(const TFE_Op *op, TF_Tensor **results, int *count, TF_Status *status) {
    rn_libtf_field pattern = {.body = {(const uint8_t *)"%s", 2}}, placeholder = pattern,
                   summarize = {.value = 3};
    read_attribute(op, "template", &pattern);
    read_attribute(op, "placeholder", &placeholder);
    read_attribute(op, "summarize", &summarize);
    rn_libtf_format format = {pattern.body, placeholder.body, (int64_t)summarize.value};
    size_t input_count;
    TF_Tensor **inputs = inputs_of(op, &input_count);
    if (*count < 1) {
        rn_libtf_fail(status, TF_INVALID_ARGUMENT,
                      "there is no room for the result of StringFormat");
        return;
    }
    *results = rn_libtf_string_format(&format, inputs, input_count, status);
    *count = 1;
}

void TFE_Execute(TFE_Op *op, TFE_TensorHandle **results, int *count, TF_Status *status) {
    if (op->inputs.is_out_of_memory || op->attributes.is_out_of_memory)
        rn_libtf_out_of_memory(status);
    else if (rn_libtf_check_setters(status, &op->base))
        (strcmp(op->type, "StringFormat") ? import_and_run : format_string)(
            op, (TF_Tensor **)results, count, status);
    clear(op);
}
