/* Sessions: their life, and the public calls that run them. */
#include "runtime/session.h"

#include <string.h>

#include "base/platform/fork.h"
#include "runtime/reports/report.h"
#include "runtime/running/execution.h"
#include "runtime/visit.h"

static rn_status fill_planner(rn_planner *planner, const rn_graph *graph,
                              const rn_options *options) {
    RN_TRY(rn_snapshot_take(graph, &planner->graph));
    RN_TRY(rn_machine_open(options, &planner->machine));
    return rn_state_fill(&planner->state, &planner->graph, planner->machine->options->seed);
}

rn_status rn_session_create(const rn_graph *graph, const rn_options *options,
                            rn_session **session) {
    RN_REQUIRE(session);
    *session = NULL;
    RN_REQUIRE(graph);
    rn_session *made = rn_zalloc(sizeof *made);
    if (!made)
        return rn_out_of_memory();
    made->planner.cache = &made->cache;
    rn_mutex_init(&made->planner.lock);
    rn_state_init(&made->planner.state);
    atomic_init(&made->generation, rn_fork_generation());
    rn_float_mode host;
    rn_float_mode_enter(&host);
    rn_status status = rn_float_mode_leave(&host, fill_planner(&made->planner, graph, options));
    if (status)
        rn_session_free(made);
    else
        *session = made;
    return status;
}

void rn_session_free(rn_session *session) {
    if (!session || rn_session_is_abandoned(session))
        return;
    rn_planner *planner = &session->planner;
    for (rn_lane *lane = atomic_load(&session->lanes), *next; lane; lane = next) {
        next = lane->next;
        if (lane->run)
            rn_run_put_back(lane->run);
        rn_workspace_release(&lane->workspace);
        rn_free(lane);
    }
    rn_cache_release(planner, &session->cache);
    rn_state_release(&planner->state);
    rn_map_release(&planner->constants.by_id);
    rn_map_release(&planner->texts);
    rn_arena_release(&planner->text_arena);
    rn_snapshot_release(&planner->graph);
    /* A tensor may keep the devices open, but the log's callback is not to be called again. */
    if (planner->machine)
        planner->machine->options->devices.logger.level = RN_LOG_OFF;
    rn_machine_release(planner->machine);
    rn_mutex_destroy(&planner->lock);
    rn_free(session);
}

static rn_status check_names(const rn_request_names *names) {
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
static rn_fed_flags read_flags(const rn_request_names *names) {
    enum { MOST_FLAGS = 3 };
    rn_fed_flags flags = 0;
    for (size_t i = 0, found = 0;
         i < RN_MIN(names->feed_count, RN_FEEDS_WITH_FLAGS) && found < MOST_FLAGS; i++) {
        const rn_tensor *tensor = names->feeds[i].tensor;
        if (!tensor || tensor->dtype != RN_BOOL || tensor->shape.rank || tensor->gpu != RN_HOST)
            continue;
        flags |= (rn_fed_flags)(*(const uint8_t *)tensor->data ? RN_FED_TRUE : RN_FED_FALSE)
                 << 2 * i;
        found++;
    }
    return flags;
}

static bool answers_to(const rn_routine *routine, const rn_request_names *names) {
    const char *const *known = routine->names;
    if (routine->program->flags != names->flags ||
        routine->program->feed_count != names->feed_count ||
        routine->program->fetch_count != names->fetch_count)
        return false;
    for (size_t i = 0; i < names->feed_count; i++)
        if (strcmp(*known++, names->feeds[i].name) != 0)
            return false;
    for (size_t i = 0; i < names->fetch_count; i++)
        if (strcmp(*known++, names->fetches[i].name) != 0)
            return false;
    return true;
}

static rn_status switch_program(rn_session *session, rn_lane *lane, const rn_request_names *names) {
    rn_mutex_lock(&session->planner.lock);
    if (lane->run)
        rn_run_put_back(lane->run);
    lane->run = NULL;
    rn_status status = rn_cache_take_run(&session->planner, &session->cache, names, &lane->run);
    rn_mutex_unlock(&session->planner.lock);
    return status;
}

static rn_status run_in_lane(rn_session *session, rn_lane *lane, rn_request_names *names,
                             rn_report *report, rn_run_mode mode) {
    RN_TRY(check_names(names));
    if (session->planner.graph.has_control_flow)
        names->flags = read_flags(names);
    if (!lane->run || !answers_to(lane->run->routine, names))
        RN_TRY(switch_program(session, lane, names));
    return rn_execute(&(rn_execution){.planner = &session->planner,
                                      .workspace = &lane->workspace,
                                      .run = lane->run,
                                      .feeds = names->feeds,
                                      .fetches = (rn_fetch *)names->fetches,
                                      .report = report,
                                      .mode = mode});
}

static rn_status run(rn_session *session, rn_request_names *names, rn_run_mode mode) {
    rn_visit visit;
    RN_TRY(rn_visit_begin(session, &visit));
    return rn_visit_end(&visit, run_in_lane(session, visit.lane, names, NULL, mode));
}

rn_status rn_session_run(rn_session *session, const rn_feed *feeds, size_t feed_count,
                         rn_fetch *fetches, size_t fetch_count) {
    RN_REQUIRE(session);
    return run(session, &(rn_request_names){feeds, feed_count, fetches, fetch_count, 0},
               RN_RUN_REAL);
}

rn_status rn_session_evaluate(rn_session *session, const rn_feed *feeds, size_t feed_count,
                              rn_fetch *fetches, size_t fetch_count) {
    RN_REQUIRE(session);
    return run(session, &(rn_request_names){feeds, feed_count, fetches, fetch_count, 0},
               RN_RUN_TRIAL);
}

void rn_session_cancel(rn_session *session) {
    for (rn_lane *lane = session ? atomic_load(&session->lanes) : NULL; lane; lane = lane->next)
        atomic_store(&lane->workspace.is_cancelled, true);
}

static rn_status run_with_report(rn_session *session, rn_request_names *names, rn_run_mode mode,
                                 rn_report **out) {
    rn_visit visit;
    rn_report *report = NULL;
    RN_TRY(rn_visit_begin(session, &visit));
    rn_status status = rn_report_create(session->planner.machine, &report);
    if (!status)
        status = run_in_lane(session, visit.lane, names, report, mode);
    if (!status)
        rn_report_finish(report, session->planner.machine);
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
    return run_with_report(session, &(rn_request_names){feeds, feed_count, fetches, fetch_count, 0},
                           RN_RUN_DRY, report);
}

rn_status rn_session_profile(rn_session *session, const rn_feed *feeds, size_t feed_count,
                             rn_fetch *fetches, size_t fetch_count, rn_report **report) {
    RN_REQUIRE(report);
    *report = NULL;
    RN_REQUIRE(session);
    return run_with_report(session, &(rn_request_names){feeds, feed_count, fetches, fetch_count, 0},
                           RN_RUN_REAL, report);
}

const rn_device_info *rn_session_device(const rn_session *session, int min_compute_capability,
                                        size_t index) {
    for (int i = 0; session && i < session->planner.machine->device_count; i++) {
        const rn_device_info *info = &session->planner.machine->devices[i]->info;
        if (info->compute_capability >= min_compute_capability && !index--)
            return info;
    }
    return NULL;
}

const rn_library_info *rn_session_library(rn_session *session, size_t index) {
    rn_visit visit;
    if (!session || rn_visit_begin(session, &visit))
        return NULL;
    rn_backend *const backends[] = {session->planner.machine->gpus, session->planner.machine->cpu};
    const rn_library_info *info = NULL;
    rn_mutex_lock(&session->planner.lock);
    for (size_t b = 0; !info && b < RN_COUNT(backends); b++)
        for (size_t i = 0; (info = backends[b]->library(backends[b], i)) && index; i++)
            index--;
    rn_mutex_unlock(&session->planner.lock);
    rn_visit_end(&visit, RN_OK);
    return info;
}
