/* Writing the events of runs as a Chrome trace: one process, whose threads are the lanes. */
#include "cli/io/trace.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "cli/io/escape.h"
#include "cli/io/output.h"
#include "cli/io/system.h"
#include "cli/ui/boxes.h"
#include "cli/ui/lanes.h"

/* Viewers take a thread with its process's number, 1, for the main one. */
enum { FIRST_THREAD = 2 };

static void add_arguments(cli_text *out, const cli_box *box) {
    if (box->op)
        cli_escape_into(out, CLI_JSON, ", \"op\": \"%s\", \"kernel\": \"%s\", \"reason\": \"%s\"",
                        box->op->op, box->op->kernel, box->op->reason);
    else
        cli_text_printf(out, ", \"from\": \"%s\", \"to\": \"%s\", \"bytes\": %" PRIu64,
                        box->copy->from, box->copy->to, box->copy->bytes);
}

static const char *clock_name(const cli_trace *trace) {
    return trace->is_modelled ? "modelled" : "measured";
}

static void add_event(cli_trace *trace, const rn_session *session, const rn_event_info *event,
                      const cli_boxes *boxes) {
    cli_text *out = &trace->events;
    /* Both ends are rounded to nanoseconds, so that neighbours never overlap. */
    double start = round((trace->seconds + event->start) * 1e9),
           end = round((trace->seconds + event->start + event->seconds) * 1e9);
    cli_escape_into(out, CLI_JSON, ",\n{\"name\": \"%s%s\", \"cat\": \"%s\", ",
                    cli_event_verb(event), event->name, cli_event_category(event));
    cli_text_printf(out,
                    "\"ph\": \"X\", \"pid\": 1, \"tid\": %zu, \"ts\": %.3f, \"dur\": %.3f, "
                    "\"args\": {\"time\": \"%s\"",
                    FIRST_THREAD + cli_lane_of(session, event), start / 1000, (end - start) / 1000,
                    clock_name(trace));
    if (event->id != RN_NO_ID)
        add_arguments(out, &boxes->items[event->id]);
    cli_text_printf(out, "}}");
}

rn_status cli_trace_run(cli_trace *trace, rn_session *session, const rn_feed *feeds,
                        size_t feed_count, rn_fetch *fetches, size_t fetch_count) {
    if (cli_interruption())
        cli_end_as_interrupted(); /* between runs there was none to cancel */
    if (!trace->path)
        return rn_session_run(session, feeds, feed_count, fetches, fetch_count);
    rn_report *report;
    rn_status status =
        rn_session_profile(session, feeds, feed_count, fetches, fetch_count, &report);
    if (status)
        return status;
    trace->is_modelled = rn_report_timing(report)->modelled;
    cli_boxes boxes = cli_boxes_of(report);
    for (size_t i = 0; rn_report_event(report, i); i++)
        add_event(trace, session, rn_report_event(report, i), &boxes);
    trace->seconds += rn_report_timing(report)->seconds;
    free(boxes.items);
    rn_report_free(report);
    return RN_OK;
}

static const char *describe(const cli_trace *trace, const rn_session *session) {
    if (trace->is_modelled)
        return "simulated GPUs; all times are modelled, the CPU's too";
    if (cli_device_count(session) == 1)
        return "times are measured";
    return "times are measured on the host, which waits after each step, so nothing overlaps";
}

cli_status cli_trace_save(const cli_trace *trace, const rn_session *session, bool quiet) {
    if (!trace->path)
        return CLI_DONE;
    cli_text out = {0};
    cli_text_printf(
        &out,
        "{\"displayTimeUnit\": \"ns\", \"traceEvents\": [\n{\"name\": \"process_name\", "
        "\"ph\": \"M\", \"pid\": 1, \"args\": {\"name\": \"runnel: %s\"}}",
        describe(trace, session));
    for (size_t lane = 0; lane < cli_lane_count(session); lane++) {
        cli_text_printf(&out,
                        ",\n{\"name\": \"thread_name\", \"ph\": \"M\", \"pid\": 1, \"tid\": %zu, ",
                        FIRST_THREAD + lane);
        cli_escape_into(&out, CLI_JSON, "\"args\": {\"name\": \"%s\"}}",
                        cli_lane_title(session, lane).text);
    }
    cli_text_printf(&out, "%s\n]}\n", trace->events.chars ? trace->events.chars : "");
    CLI_TRY(cli_output_save(trace->path, &out));
    if (!quiet)
        cli_say(RN_LOG_INFO, "wrote the trace to %s: %s", trace->path, describe(trace, session));
    return CLI_DONE;
}
