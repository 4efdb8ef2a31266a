/* Sessions: creating and freeing them, and the public calls that run them. */
#include "runtime/session.h"

#include "runtime/executor/executor.h"

rn_status rn_session_create(const rn_graph *graph, const rn_options *options,
                            rn_session **session) {
    RN_REQUIRE(session);
    *session = NULL;
    RN_REQUIRE(graph);
    rn_session *made = rn_zalloc(sizeof *made);
    if (!made)
        return rn_out_of_memory();
    made->cache.resources = &made->resources;
    rn_context_pool_init(&made->contexts);
    rn_float_mode host;
    rn_float_mode_enter(&host);
    rn_status status =
        rn_float_mode_leave(&host, rn_resources_init(&made->resources, graph, options));
    if (status)
        rn_session_free(made);
    else
        *session = made;
    return status;
}

void rn_session_free(rn_session *session) {
    if (!session || rn_context_pool_is_abandoned(&session->contexts))
        return;
    for (rn_context *context = atomic_load(&session->contexts.first), *next; context;
         context = next) {
        next = context->next;
        if (context->last_run)
            rn_run_put_back(context->last_run);
        rn_context_free(context);
    }
    rn_cache_release(&session->cache);
    rn_resources_release(&session->resources);
    rn_free(session);
}

static rn_status run(rn_session *session, const rn_run_request *request,
                     const rn_cancel_token *token) {
    rn_context *context = NULL;
    RN_TRY(rn_session_enter(session, &context));
    context->cancellation.token = token;
    return rn_context_leave(context, rn_execute(&session->cache, context, request));
}

rn_status rn_session_run(rn_session *session, const rn_feed *feeds, size_t feed_count,
                         rn_fetch *fetches, size_t fetch_count) {
    RN_REQUIRE(session);
    return run(session,
               &(rn_run_request){feeds, feed_count, fetches, fetch_count, RN_RUN_REAL, NULL, false},
               NULL);
}

rn_status rn_session_run_until(rn_session *session, const rn_feed *feeds, size_t feed_count,
                               rn_fetch *fetches, size_t fetch_count,
                               const rn_cancel_token *token) {
    RN_REQUIRE(session);
    /* A run that is late already should not compile a plan first. */
    RN_TRY(rn_check_cancellation(&(rn_cancellation){.token = token}));
    return run(session,
               &(rn_run_request){feeds, feed_count, fetches, fetch_count, RN_RUN_REAL, NULL, false},
               token);
}

rn_status rn_session_evaluate(rn_session *session, const rn_feed *feeds, size_t feed_count,
                              rn_fetch *fetches, size_t fetch_count) {
    RN_REQUIRE(session);
    return run(
        session,
        &(rn_run_request){feeds, feed_count, fetches, fetch_count, RN_RUN_READ_ONLY, NULL, false},
        NULL);
}

void rn_session_cancel(rn_session *session) {
    rn_context *first = session ? atomic_load(&session->contexts.first) : NULL;
    for (rn_context *context = first; context; context = context->next)
        atomic_store(&context->cancellation.is_cancelled, true);
}

static rn_status run_with_report(rn_session *session, rn_run_request request, rn_report **out) {
    rn_context *context = NULL;
    RN_TRY(rn_session_enter(session, &context));
    rn_status status = rn_report_create(session->resources.devices, &request.report);
    if (!status)
        status = rn_execute(&session->cache, context, &request);
    if (!status)
        status = rn_report_finish(request.report, session->resources.devices);
    if (status)
        rn_report_free(request.report);
    else
        *out = request.report;
    return rn_context_leave(context, status);
}

rn_status rn_session_profile(rn_session *session, const rn_feed *feeds, size_t feed_count,
                             rn_fetch *fetches, size_t fetch_count, rn_report **report) {
    RN_REQUIRE(report);
    *report = NULL;
    RN_REQUIRE(session);
    rn_run_request request = {feeds, feed_count, fetches, fetch_count, RN_RUN_REAL, NULL, false};
    return run_with_report(session, request, report);
}

const rn_device_info *rn_session_device(const rn_session *session, int min_compute_capability,
                                        size_t index) {
    size_t found = 0;
    for (int i = 0; session && i < session->resources.devices->count; i++) {
        const rn_device_info *info = &session->resources.devices->items[i]->info;
        if (info->compute_capability >= min_compute_capability && found++ == index)
            return info;
    }
    return NULL;
}

/* The GPUs' libraries come first, and then the CPU's. */
static const rn_library_info *find_library(const rn_device_set *devices, size_t index) {
    rn_backend *const backends[] = {devices->gpus, devices->cpu};
    size_t found = 0;
    for (size_t b = 0; b < RN_COUNT(backends); b++) {
        const rn_library_info *info;
        for (size_t i = 0; (info = backends[b]->library(backends[b], i)); i++)
            if (found++ == index)
                return info;
    }
    return NULL;
}

const rn_library_info *rn_session_library(rn_session *session, size_t index) {
    rn_context *context = NULL;
    if (!session || rn_session_enter(session, &context))
        return NULL;
    rn_mutex_lock(&session->resources.lock);
    const rn_library_info *info = find_library(session->resources.devices, index);
    rn_mutex_unlock(&session->resources.lock);
    rn_context_leave(context, RN_OK);
    return info;
}
