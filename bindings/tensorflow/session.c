/* Sessions. Each has an rn_session for every part of its graph. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "bindings/tensorflow/internal.h"
#include "bindings/tensorflow/wire.h"

typedef struct runner {
    const rn_libtf_part *part;
    rn_session *session;
    struct runner *_Atomic next;
} runner;

struct TF_Session {
    TF_Graph *graph;
    rn_libtf_config config;
    runner *_Atomic first; /* in the order of the parts */
    pthread_mutex_t lock;  /* for adding runners */
    atomic_bool is_closed;
};

/* ---- Opening and closing ---- */

static bool asks_for_gpu(const rn_libtf_part *part) {
    for (size_t i = 0; i < part->count; i++) {
        const char *device = part->operations[i].node->device;
        if (strstr(device, "GPU") || strstr(device, "gpu"))
            return true;
    }
    return false;
}

/* TensorFlow places the nodes inside a function softly, whatever the ConfigProto says. runnel has
 * one option for all, so it is strict only where a node of the main graph asks for a GPU. */
static bool open_part(rn_libtf_config config, const rn_libtf_part *part, rn_session **out,
                      TF_Status *status) {
    config.allows_soft_placement |= !asks_for_gpu(part);
    rn_options *options = NULL;
    bool is_open = rn_libtf_config_apply(&config, &options, status) &&
                   rn_libtf_check(status, rn_session_create(part->graph, options, out));
    rn_options_free(options);
    return is_open;
}

static bool add_runner(const TF_Session *session, const rn_libtf_part *part, runner *_Atomic *link,
                       TF_Status *status) {
    runner *added = calloc(1, sizeof *added);
    if (!added)
        return rn_libtf_out_of_memory(status);
    if (!open_part(session->config, part, &added->session, status)) {
        free(added);
        return false;
    }
    added->part = part;
    *link = added;
    return true;
}

/* Adds runners for the parts that have been imported since the last call. */
static bool catch_up(TF_Session *session, TF_Status *status) {
    runner *_Atomic *link = &session->first;
    for (const rn_libtf_part *part = session->graph->first; part; part = part->next) {
        bool has_runner = *link;
        if (!has_runner) {
            pthread_mutex_lock(&session->lock);
            has_runner = *link || add_runner(session, part, link, status);
            pthread_mutex_unlock(&session->lock);
        }
        if (!has_runner)
            return false;
        link = &(*link)->next;
    }
    return true;
}

void rn_libtf_session_free(TF_Session *session) {
    if (!session)
        return;
    for (runner *at = session->first, *next; at; at = next) {
        next = at->next;
        rn_session_free(at->session);
        free(at);
    }
    pthread_mutex_destroy(&session->lock);
    TF_DeleteGraph(session->graph);
    free(session);
}

TF_Session *TF_NewSession(TF_Graph *graph, const TF_SessionOptions *options, TF_Status *status) {
    if (*options->target) {
        rn_libtf_fail(status, TF_NOT_FOUND,
                      "runnel runs only in this process, and not on the target '%s'",
                      options->target);
        return NULL;
    }
    TF_Session *session = calloc(1, sizeof *session);
    if (!session) {
        rn_libtf_out_of_memory(status);
        return NULL;
    }
    atomic_fetch_add(&graph->references, 1);
    session->graph = graph;
    pthread_mutex_init(&session->lock, NULL);
    session->config = options->config;
    TF_SetStatus(status, TF_OK, NULL);
    if (catch_up(session, status))
        return session;
    rn_libtf_session_free(session);
    return NULL;
}

void TF_CloseSession(TF_Session *session, TF_Status *status) {
    session->is_closed = true;
    for (const runner *at = session->first; at; at = at->next)
        rn_session_cancel(at->session);
    TF_SetStatus(status, TF_OK, NULL);
}

void TF_DeleteSession(TF_Session *session, TF_Status *status) {
    rn_libtf_session_free(session);
    TF_SetStatus(status, TF_OK, NULL);
}

/* ---- SavedModels ---- */

/* A timeout in the options replaces the one that `milliseconds` holds. */
static bool read_run_options(const TF_Buffer *options, int64_t *milliseconds, TF_Status *status) {
    enum { TIMEOUT = 2 };
    rn_libtf_reader message = {options ? options->data : NULL, options ? options->length : 0};
    for (rn_libtf_field field; rn_libtf_read_field(&message, &field);)
        if (field.number == TIMEOUT && (int64_t)field.value > 0)
            *milliseconds = (int64_t)field.value;
    return !message.size ||
           rn_libtf_fail(status, TF_INVALID_ARGUMENT, "Unparseable RunOptions proto");
}

static rn_status load_folder(const char *folder, const char *const *tags, int tag_count,
                             rn_graph **out) {
    rn_libtf_writer joined = {0};
    for (int i = 0; i < tag_count; i++) {
        rn_libtf_write_raw(&joined, ",", i > 0);
        rn_libtf_write_raw(&joined, tags[i], strlen(tags[i]));
    }
    rn_libtf_write_raw(&joined, "", 1);
    const rn_setting settings[] = {{"tags", (char *)joined.bytes}, {"nodes", "all"}};
    rn_status result = joined.is_out_of_memory
                           ? RN_OUT_OF_MEMORY
                           : rn_graph_load_with(folder, settings, RN_LIBTF_COUNT(settings), out);
    free(joined.bytes);
    return result;
}

static bool give_meta_graph(const rn_graph *graph, const char *folder, TF_Buffer *buffer,
                            TF_Status *status) {
    const rn_metadata_info *entry;
    for (size_t i = 0; (entry = rn_graph_metadata_at(graph, i)); i++)
        if (!strcmp(entry->key, "meta_graph_def"))
            return !buffer || rn_libtf_buffer_fill(buffer, entry->value, entry->size) ||
                   rn_libtf_out_of_memory(status);
    return rn_libtf_fail(status, TF_NOT_FOUND, "'%s' is not a SavedModel", folder);
}

static bool load_saved_model(const char *folder, const char *const *tags, int tag_count,
                             TF_Graph *graph, TF_Buffer *meta_graph_def, TF_Status *status) {
    if (graph->first)
        return rn_libtf_fail(status, TF_INVALID_ARGUMENT, "a SavedModel needs an empty graph");
    struct stat facts;
    if (stat(folder, &facts) != 0 || !S_ISDIR(facts.st_mode))
        return rn_libtf_fail(status, TF_NOT_FOUND, "there is no SavedModel's folder '%s'", folder);
    if (meta_graph_def && meta_graph_def->data)
        return rn_libtf_fail(status, TF_INVALID_ARGUMENT, "the MetaGraphDef needs an empty buffer");
    rn_graph *loaded = NULL;
    if (rn_libtf_check(status, load_folder(folder, tags, tag_count, &loaded)) &&
        give_meta_graph(loaded, folder, meta_graph_def, status))
        return rn_libtf_graph_add(graph, loaded, "", status);
    rn_graph_free(loaded);
    return false;
}

TF_Session *TF_LoadSessionFromSavedModel(const TF_SessionOptions *options,
                                         const TF_Buffer *run_options, const char *folder,
                                         const char *const *tags, int tag_count, TF_Graph *graph,
                                         TF_Buffer *meta_graph_def, TF_Status *status) {
    if (!read_run_options(run_options, &(int64_t){0}, status) ||
        !load_saved_model(folder, tags, tag_count, graph, meta_graph_def, status))
        return NULL;
    return TF_NewSession(graph, options, status);
}

/* ---- Running ---- */

/* The arguments of TF_SessionRun, and room for runnel's. */
typedef struct request {
    const TF_Output *inputs, *outputs;
    TF_Tensor *const *input_values;
    TF_Tensor **output_values;
    const TF_Operation *const *targets;
    int input_count, output_count, target_count;
    rn_feed *feeds;
    rn_fetch *fetches;
    size_t feed_count, fetch_count; /* for the part that is being run */
    rn_cancel_token *timeout;       /* or NULL */
} request;

static bool is_in(const TF_Operation *operation, const rn_libtf_part *part) {
    return operation && operation->part == part;
}

static bool check_operations(const TF_Session *session, const request *r, TF_Status *status) {
    int found = 0;
    for (const runner *at = session->first; at; at = at->next) {
        for (int i = 0; i < r->input_count; i++)
            found += is_in(r->inputs[i].oper, at->part);
        for (int i = 0; i < r->output_count; i++)
            found += is_in(r->outputs[i].oper, at->part);
        for (int i = 0; i < r->target_count; i++)
            found += is_in(r->targets[i], at->part);
    }
    if (found != r->input_count + r->output_count + r->target_count)
        return rn_libtf_fail(status, TF_INVALID_ARGUMENT,
                             "an input, an output or a target is NULL, or is of another graph");
    return r->output_count || r->target_count ||
           rn_libtf_fail(status, TF_INVALID_ARGUMENT, "a run needs an output or a target");
}

/* A target is run by fetching it. The targets follow the outputs. */
static bool list_feeds_and_fetches(request *r, const rn_libtf_part *part, TF_Status *status) {
    r->feed_count = r->fetch_count = 0;
    for (int i = 0; i < r->input_count; i++) {
        if (!is_in(r->inputs[i].oper, part))
            continue;
        const char *name = rn_libtf_output_name(r->inputs[i], status);
        const rn_tensor *tensor =
            name ? rn_libtf_tensor_to_feed(r->input_values[i], name, status) : NULL;
        if (!tensor)
            return false;
        r->feeds[r->feed_count++] = (rn_feed){name, tensor};
    }
    for (int i = 0; i < r->output_count; i++) {
        if (!is_in(r->outputs[i].oper, part))
            continue;
        const char *name = rn_libtf_output_name(r->outputs[i], status);
        if (!name)
            return false;
        r->fetches[r->fetch_count++] = (rn_fetch){name, NULL};
    }
    for (int i = 0; i < r->target_count; i++)
        if (is_in(r->targets[i], part))
            r->fetches[r->fetch_count++] = (rn_fetch){r->targets[i]->node->name, NULL};
    return true;
}

static bool run_part(const runner *at, request *r, TF_Status *status) {
    if (!list_feeds_and_fetches(r, at->part, status))
        return false;
    if (!r->fetch_count)
        return true;
    if (!rn_libtf_check(status, rn_session_run_until(at->session, r->feeds, r->feed_count,
                                                     r->fetches, r->fetch_count, r->timeout)))
        return false;
    const rn_fetch *fetch = r->fetches;
    bool has_all = true;
    for (int i = 0; i < r->output_count; i++) {
        if (!is_in(r->outputs[i].oper, at->part))
            continue;
        r->output_values[i] = rn_libtf_tensor_adopt(fetch++->tensor);
        has_all &= r->output_values[i] != NULL;
    }
    for (; fetch < r->fetches + r->fetch_count; fetch++)
        rn_tensor_free(fetch->tensor);
    return has_all || rn_libtf_out_of_memory(status);
}

static bool start_timeout(const TF_Session *session, const TF_Buffer *options, request *r,
                          TF_Status *status) {
    int64_t milliseconds = session->config.timeout_milliseconds;
    if (!read_run_options(options, &milliseconds, status))
        return false;
    return milliseconds <= 0 ||
           rn_libtf_check(status, rn_cancel_token_create((double)milliseconds / 1000, &r->timeout));
}

static bool run(TF_Session *session, request *r, TF_Status *status) {
    if (session->is_closed)
        return rn_libtf_fail(status, TF_CANCELLED, "the session has been closed");
    if (!r->feeds || !r->fetches)
        return rn_libtf_out_of_memory(status);
    if (!catch_up(session, status) || !check_operations(session, r, status))
        return false;
    for (const runner *at = session->first; at; at = at->next)
        if (!run_part(at, r, status))
            return false;
    return true;
}

void TF_SessionRun(TF_Session *session, const TF_Buffer *run_options, const TF_Output *inputs,
                   TF_Tensor *const *input_values, int input_count, const TF_Output *outputs,
                   TF_Tensor **output_values, int output_count, const TF_Operation *const *targets,
                   int target_count, TF_Buffer *run_metadata, TF_Status *status) {
    enum { FEW = 16 };
    rn_feed few_feeds[FEW];
    rn_fetch few_fetches[FEW];
    (void)run_metadata;
    size_t fetch_room = (size_t)output_count + (size_t)target_count;
    request r = {.inputs = inputs,
                 .outputs = outputs,
                 .input_values = input_values,
                 .output_values = output_values,
                 .targets = targets,
                 .input_count = input_count,
                 .output_count = output_count,
                 .target_count = target_count,
                 .feeds =
                     input_count <= FEW ? few_feeds : calloc((size_t)input_count, sizeof(rn_feed)),
                 .fetches = fetch_room <= FEW ? few_fetches : calloc(fetch_room, sizeof(rn_fetch))};
    for (int i = 0; i < output_count; i++)
        output_values[i] = NULL;
    bool succeeded = start_timeout(session, run_options, &r, status) && run(session, &r, status);
    rn_cancel_token_free(r.timeout);
    for (int i = 0; !succeeded && i < output_count; i++) {
        TF_DeleteTensor(output_values[i]);
        output_values[i] = NULL;
    }
    if (r.feeds != few_feeds)
        free(r.feeds);
    if (r.fetches != few_fetches)
        free(r.fetches);
}
