/* Graphs: importing GraphDefs, and finding their nodes by TensorFlow's names. A graph only grows,
 * by whole parts, so readers need no lock. */
#include <stdlib.h>
#include <string.h>

#include "bindings/tensorflow/internal.h"

/* ---- Parts ---- */

static void free_part(rn_libtf_part *part) {
    for (TF_Operation *op = part->operations; op && op < part->operations + part->count; op++) {
        for (size_t i = 0; op->output_names && i < op->node->output_count; i++)
            free(op->output_names[i]);
        free(op->output_names);
        free(op->name);
    }
    free(part->operations);
    free(part->by_name);
    rn_graph_free(part->graph);
    free(part);
}

static bool name_operation(TF_Operation *op, const char *prefix) {
    const char *slash = *prefix && prefix[strlen(prefix) - 1] != '/' ? "/" : "";
    size_t count = op->node->output_count;
    op->name = rn_libtf_printf("%s%s%s", prefix, slash, op->node->name);
    if (!op->name || count <= 1)
        return op->name;
    op->output_names = calloc(count, sizeof *op->output_names);
    for (size_t i = 0; op->output_names && i < count; i++)
        if (!(op->output_names[i] = rn_libtf_printf("%s:%zu", op->node->name, i)))
            return false;
    return op->output_names;
}

static int compare_names(const void *a, const void *b) {
    return strcmp((*(TF_Operation *const *)a)->name, (*(TF_Operation *const *)b)->name);
}

static bool list_operations(rn_libtf_part *part, const char *prefix) {
    while (rn_graph_imported(part->graph, part->count))
        part->count++;
    part->operations = calloc(part->count + 1, sizeof *part->operations);
    part->by_name = calloc(part->count + 1, sizeof(TF_Operation *));
    if (!part->operations || !part->by_name)
        return false;
    for (size_t i = 0; i < part->count; i++) {
        TF_Operation *op = part->by_name[i] = &part->operations[i];
        *op = (TF_Operation){.part = part, .node = rn_graph_imported(part->graph, i)};
        if (!name_operation(op, prefix))
            return false;
    }
    qsort(part->by_name, part->count, sizeof(TF_Operation *), compare_names);
    return true;
}

static TF_Operation *find_in(const rn_libtf_part *part, const char *name) {
    const TF_Operation *key = &(TF_Operation){.name = (char *)name};
    TF_Operation **found =
        bsearch(&key, part->by_name, part->count, sizeof(TF_Operation *), compare_names);
    return found ? *found : NULL;
}

/* Links the part after the last, having compared its names with those of each part on the way. */
static bool append(TF_Graph *graph, rn_libtf_part *part, TF_Status *status) {
    rn_libtf_part *_Atomic *link = &graph->first;
    for (rn_libtf_part *earlier = NULL; !atomic_compare_exchange_strong(link, &earlier, part);
         earlier = NULL) {
        for (size_t i = 0; i < part->count; i++)
            if (find_in(earlier, part->operations[i].name))
                return rn_libtf_fail(status, TF_INVALID_ARGUMENT,
                                     "the graph already has a node '%s'; import with a prefix",
                                     part->operations[i].name);
        link = &earlier->next;
    }
    return rn_libtf_check(status, RN_OK);
}

bool rn_libtf_graph_add(TF_Graph *graph, rn_graph *imported, const char *prefix,
                        TF_Status *status) {
    rn_libtf_part *part = calloc(1, sizeof *part);
    if (!part) {
        rn_graph_free(imported);
        return rn_libtf_out_of_memory(status);
    }
    part->graph = imported;
    if (!list_operations(part, prefix))
        rn_libtf_out_of_memory(status);
    else if (append(graph, part, status))
        return true;
    free_part(part);
    return false;
}

TF_Graph *TF_NewGraph(void) {
    TF_Graph *graph = calloc(1, sizeof *graph);
    if (graph)
        graph->references = 1;
    return graph;
}

void TF_DeleteGraph(TF_Graph *graph) {
    if (!graph || atomic_fetch_sub(&graph->references, 1) > 1)
        return;
    for (rn_libtf_part *part = graph->first, *next; part; part = next) {
        next = part->next;
        free_part(part);
    }
    free(graph);
}

/* ---- Importing ---- */

struct TF_ImportGraphDefOptions {
    rn_libtf_settable base;
    char *prefix; /* NULL if there was no memory for it */
};

TF_ImportGraphDefOptions *TF_NewImportGraphDefOptions(void) {
    TF_ImportGraphDefOptions *options = calloc(1, sizeof *options);
    if (options)
        options->prefix = calloc(1, 1);
    return options;
}

void TF_ImportGraphDefOptionsSetPrefix(TF_ImportGraphDefOptions *options, const char *prefix) {
    free(options->prefix);
    options->prefix = rn_libtf_printf("%s", prefix);
}

void TF_DeleteImportGraphDefOptions(TF_ImportGraphDefOptions *options) {
    if (options)
        free(options->prefix);
    free(options);
}

void TF_GraphImportGraphDef(TF_Graph *graph, const TF_Buffer *graph_def,
                            const TF_ImportGraphDefOptions *options, TF_Status *status) {
    const char *prefix = options ? options->prefix : "";
    TF_SetStatus(status, TF_OK, NULL);
    if ((options && !rn_libtf_check_setters(status, &options->base)) || !graph_def->length)
        return;
    rn_graph *imported = NULL;
    rn_status result = rn_graph_decode(graph_def->data, graph_def->length, &imported);
    if (result == RN_OUT_OF_MEMORY || !prefix) {
        rn_libtf_out_of_memory(status);
    } else if (!rn_graph_imported(imported, 0)) {
        rn_libtf_fail(status, TF_INVALID_ARGUMENT, "Invalid GraphDef: %s",
                      result ? rn_error_message() : "it has no nodes of TensorFlow's");
    } else {
        rn_libtf_graph_add(graph, imported, prefix, status);
        return;
    }
    rn_graph_free(imported);
}

/* ---- Nodes ---- */

TF_Operation *TF_GraphOperationByName(TF_Graph *graph, const char *name) {
    TF_Operation *found = NULL;
    for (const rn_libtf_part *part = graph->first; part && !found; part = part->next)
        found = find_in(part, name);
    return found;
}

TF_Operation *TF_GraphNextOperation(TF_Graph *graph, size_t *position) {
    size_t index = *position;
    for (const rn_libtf_part *part = graph->first; part; part = part->next) {
        if (index < part->count) {
            ++*position;
            return &part->operations[index];
        }
        index -= part->count;
    }
    return NULL;
}

const char *TF_OperationName(TF_Operation *operation) {
    return operation->name;
}

const char *TF_OperationOpType(TF_Operation *operation) {
    return operation->node->op;
}

const char *TF_OperationDevice(TF_Operation *operation) {
    return operation->node->device;
}

int TF_OperationNumOutputs(TF_Operation *operation) {
    return (int)operation->node->output_count;
}

/* ---- Their outputs ---- */

static bool exists(TF_Output output) {
    return output.oper && output.index >= 0 &&
           (size_t)output.index < output.oper->node->output_count;
}

const char *rn_libtf_output_name(TF_Output output, TF_Status *status) {
    const TF_Operation *op = output.oper;
    if (exists(output))
        return op->output_names ? op->output_names[output.index] : op->node->name;
    if (op)
        rn_libtf_fail(status, TF_OUT_OF_RANGE, "the node '%s' (%s) has no output %d, as it has %zu",
                      op->name, op->node->op, output.index, op->node->output_count);
    else
        rn_libtf_fail(status, TF_INVALID_ARGUMENT, "a TF_Output has no operation");
    return NULL;
}

TF_DataType TF_OperationOutputType(TF_Output output) {
    return exists(output) ? (TF_DataType)output.oper->node->data_types[output.index] : 0;
}

int TF_GraphGetTensorNumDims(TF_Graph *graph, TF_Output output, TF_Status *status) {
    (void)graph;
    TF_SetStatus(status, TF_OK, NULL);
    const rn_value *value =
        rn_libtf_output_name(output, status) ? output.oper->node->outputs[output.index] : NULL;
    return value ? rn_value_rank(value) : RN_UNKNOWN;
}

void TF_GraphGetTensorShape(TF_Graph *graph, TF_Output output, int64_t *dims, int rank,
                            TF_Status *status) {
    int known = TF_GraphGetTensorNumDims(graph, output, status);
    if (TF_GetCode(status) != TF_OK)
        return;
    if (known != rank) {
        rn_libtf_fail(status, TF_INVALID_ARGUMENT, "the rank of '%s' is %d, not %d",
                      output.oper->name, known, rank);
        return;
    }
    for (int axis = 0; axis < rank; axis++)
        dims[axis] = rn_value_dim(output.oper->node->outputs[output.index], axis);
}
