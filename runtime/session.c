/* Sessions: their life, and the public calls that run them. */
#include "runtime/session.h"

#include <string.h>

#include "base/platform/fork.h"
#include "runtime/executor/run.h"
#include "runtime/reports/report.h"
#include "runtime/visit.h"

static rn_status fill_resources(rn_resources *resources, const rn_graph *graph,
                                const rn_options *options) {
    RN_TRY(rn_snapshot_take(graph, &resources->graph));
    RN_TRY(rn_device_set_open(options, &resources->devices));
    return rn_state_fill(&resources->state, &resources->graph, resources->devices->options->seed);
}

rn_status rn_session_create(const rn_graph *graph, const rn_options *options,
                            rn_session **session) {
    RN_REQUIRE(session);
    *session = NULL;
    RN_REQUIRE(graph);
    rn_session *made = rn_zalloc(sizeof *made);
    if (!made)
        return rn_out_of_memory();
    made->resources.cache = &made->cache;
    rn_mutex_init(&made->resources.lock);
    rn_state_init(&made->resources.state);
    atomic_init(&made->generation, rn_fork_generation());
    rn_float_mode host;
    rn_float_mode_enter(&host);
    rn_status status = rn_float_mode_leave(&host, fill_resources(&made->resources, graph, options));
    if (status)
        rn_session_free(made);
    else
        *session = made;
    return status;
}

void rn_session_free(rn_session *session) {
    if (!session || rn_session_is_abandoned(session))
        return;
    rn_resources *resources = &session->resources;
    for (rn_lane *lane = atomic_load(&session->lanes), *next; lane; lane = next) {
        next = lane->next;
        if (lane->run)
            rn_run_put_back(lane->run);
        rn_context_release(&lane->context);
        rn_free(lane);
    }
    rn_cache_release(resources, &session->cache);
    rn_state_release(&resources->state);
    rn_map_release(&resources->constants.by_id);
    rn_map_release(&resources->texts);
    rn_arena_release(&resources->text_arena);
    rn_snapshot_release(&resources->graph);
    /* A tensor may keep the devices open, but the log's callback is not to be called again. */
    if (resources->devices)
        resources->devices->options->devices.logger.level = RN_LOG_OFF;
    rn_device_set_release(resources->devices);
    rn_mutex_destroy(&resources->lock);
    rn_free(session);
}

static rn_status check_names(const rn_run_request *names) {
    if (names->feed_count && !names->feeds)
        return rn_fail(RN_INVALID_ARGUMENT, "'feeds' is NULL, with a count of %zu",
                       names->feed_count);
    if (names->fetch_count && !names->fetches)
        return rn_fail(RN_INVALID_ARGUMENT, "'fetches' is NULL, with a count of %zu",
                       names->fetch_count);
    for (size_t i = 0; i < names->feed_count; i++)
        if (!names->feeds[i].name)
            return rn_fail(RN_INVALID_ARGUMENT, "the name of feed %zu is NULL", i);
    for (size_t i = 0; i < names->fetch_count; i++)
        if (!names->fetches[i].name)
            return rn_fail(RN_INVALID_ARGUMENT, "the name of fetch %zu is NULL", i);
    return RN_OK;
}

/* Each may double the number of programs, so only the first few count. */
static rn_fed_flags read_flags(const rn_run_request *names) {
    enum { MAX_FLAGS = 3 };
    rn_fed_flags flags = 0;
    for (size_t i = 0, found = 0;
         i < RN_MIN(names->feed_count, RN_FEEDS_WITH_FLAGS) && found < MAX_FLAGS; i++) {
        const rn_tensor *tensor = names->feeds[i].tensor;
        if (!tensor || tensor->dtype != RN_BOOL || tensor->shape.rank || tensor->gpu != RN_HOST)
            continue;
        flags |= (rn_fed_flags)(*(const uint8_t *)tensor->data ? RN_FED_TRUE : RN_FED_FALSE)
                 << 2 * i;
        found++;
    }
    return flags;
}

static bool executable_matches(const rn_executable *executable, const rn_run_request *names) {
    const char *const *known = executable->names;
    if (executable->program->flags != names->flags ||
        executable->program->feed_count != names->feed_count ||
        executable->program->fetch_count != names->fetch_count)
        return false;
    for (size_t i = 0; i < names->feed_count; i++)
        if (strcmp(*known++, names->feeds[i].name) != 0)
            return false;
    for (size_t i = 0; i < names->fetch_count; i++)
        if (strcmp(*known++, names->fetches[i].name) != 0)
            return false;
    return true;
}

static rn_status switch_program(rn_session *session, rn_lane *lane, const rn_run_request *names) {
    rn_mutex_lock(&session->resources.lock);
    if (lane->run)
        rn_run_put_back(lane->run);
    lane->run = NULL;
    rn_status status = rn_cache_take_run(&session->resources, &session->cache, names, &lane->run);
    rn_mutex_unlock(&session->resources.lock);
    return status;
}

static rn_status run_in_lane(rn_session *session, rn_lane *lane, rn_run_request *names,
                             rn_report *report, rn_run_mode mode) {
    RN_TRY(check_names(names));
    if (session->resources.graph.has_control_flow)
        names->flags = read_flags(names);
    if (!lane->run || !executable_matches(lane->run->executable, names))
        RN_TRY(switch_program(session, lane, names));
    return rn_execute(&(rn_execution){.resources = &session->resources,
                                      .context = &lane->context,
                                      .run = lane->run,
                                      .feeds = names->feeds,
                                      .fetches = (rn_fetch *)names->fetches,
                                      .report = report,
                                      .mode = mode});
}

static rn_status run(rn_session *session, rn_run_request *names, rn_run_mode mode) {
    rn_visit visit;
    RN_TRY(rn_visit_begin(session, &visit));
    return rn_visit_end(&visit, run_in_lane(session, visit.lane, names, NULL, mode));
}

rn_status rn_session_run(rn_session *session, const rn_feed *feeds, size_t feed_count,
                         rn_fetch *fetches, size_t fetch_count) {
    RN_REQUIRE(session);
    return run(session, &(rn_run_request){feeds, feed_count, fetches, fetch_count, 0}, RN_RUN_REAL);
}

rn_status rn_session_evaluate(rn_session *session, const rn_feed *feeds, size_t feed_count,
                              rn_fetch *fetches, size_t fetch_count) {
    RN_REQUIRE(session);
    return run(session, &(rn_run_request){feeds, feed_count, fetches, fetch_count, 0},
               RN_RUN_TRIAL);
}

void rn_session_cancel(rn_session *session) {
    for (rn_lane *lane = session ? atomic_load(&session->lanes) : NULL; lane; lane = lane->next)
        atomic_store(&lane->context.is_cancelled, true);
}

static rn_status run_with_report(rn_session *session, rn_run_request *names, rn_run_mode mode,
                                 rn_report **out) {
    rn_visit visit;
    rn_report *report = NULL;
    RN_TRY(rn_visit_begin(session, &visit));
    rn_status status = rn_report_create(session->resources.devices, &report);
    if (!status)
        status = run_in_lane(session, visit.lane, names, report, mode);
    if (!status)
        rn_report_finish(report, session->resources.devices);
    if (status)
        rn_report_free(report);
    else
        *out = report;
    return rn_visit_end(&visit, status);
}

rn_status rn_session_explain(rn_session *session, const rn_feed *feeds, size_t feed_count,
                             const rn_fetch *fetches, size_t fetch_count, rn_report **report) {
    RN_REQUIRE(report);
    *report = NULL;
    RN_REQUIRE(session);
    return run_with_report(session, &(rn_run_request){feeds, feed_count, fetches, fetch_count, 0},
                           RN_RUN_DRY, report);
}

rn_status rn_session_profile(rn_session *session, const rn_feed *feeds, size_t feed_count,
                             rn_fetch *fetches, size_t fetch_count, rn_report **report) {
    RN_REQUIRE(report);
    *report = NULL;
    RN_REQUIRE(session);
    return run_with_report(session, &(rn_run_request){feeds, feed_count, fetches, fetch_count, 0},
                           RN_RUN_REAL, report);
}

const rn_device_info *rn_session_device(const rn_session *session, int min_compute_capability,
                                        size_t index) {
    for (int i = 0; session && i < session->resources.devices->count; i++) {
        const rn_device_info *info = &session->resources.devices->items[i]->info;
        if (info->compute_capability >= min_compute_capability && !index--)
            return info;
    }
    return NULL;
}

const rn_library_info *rn_session_library(rn_session *session, size_t index) {
    rn_visit visit;
    if (!session || rn_visit_begin(session, &visit))
        return NULL;
    rn_backend *const backends[] = {session->resources.devices->gpus,
                                    session->resources.devices->cpu};
    const rn_library_info *info = NULL;
    rn_mutex_lock(&session->resources.lock);
    for (size_t b = 0; !info && b < RN_COUNT(backends); b++)
        for (size_t i = 0; (info = backends[b]->library(backends[b], i)) && index; i++)
            index--;
    rn_mutex_unlock(&session->resources.lock);
    rn_visit_end(&visit, RN_OK);
    return info;
}
