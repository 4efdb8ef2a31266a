/* Writing the events of runs as a Chrome trace: one process, whose threads are the tracks. */
#include "cli/io/trace.h"

#include <inttypes.h>
#include <math.h>

#include "cli/io/interruption.h"
#include "cli/io/json.h"
#include "cli/io/output.h"
#include "cli/ui/boxes.h"
#include "cli/ui/tracks.h"

/* Viewers treat a thread whose id equals its process's as the main thread, so tracks start after
 * it. */
enum { PROCESS = 1, FIRST_THREAD = 2 };

static const char *describe_times(const cli_trace *trace, const rn_session *session) {
    if (trace->is_modelled)
        return "simulated GPUs; all times are modelled, the CPU's too";
    if (cli_device_count(session) == 1)
        return "times are measured";
    return "times are measured on the host, which waits after each step, so nothing overlaps";
}

/* Writes a metadata event that names the process, or if `thread` is not 0, one of its threads. */
static void write_title(cli_json *json, size_t thread, const char *title) {
    cli_json_open_line(json, NULL, '{');
    cli_json_string(json, "name", thread ? "thread_name" : "process_name");
    cli_json_string(json, "ph", "M");
    cli_json_number(json, "pid", "%d", PROCESS);
    if (thread)
        cli_json_number(json, "tid", "%zu", thread);
    cli_json_open(json, "args", '{');
    cli_json_string(json, "name", "%s%s", thread ? "" : "runnel: ", title);
    cli_json_close(json, '}');
    cli_json_close(json, '}');
}

static void write_header(cli_trace *trace, const rn_session *session) {
    cli_json *json = &trace->json;
    cli_json_open(json, NULL, '{');
    cli_json_string(json, "displayTimeUnit", "ns");
    cli_json_open(json, "traceEvents", '[');
    write_title(json, 0, describe_times(trace, session));
    for (size_t track = 0; track < cli_track_count(session); track++)
        write_title(json, FIRST_THREAD + track, cli_track_title(session, track).text);
}

static void write_arguments(cli_json *json, const cli_box *box) {
    if (box->op) {
        cli_json_string(json, "op", "%s", box->op->op);
        cli_json_string(json, "kernel", "%s", box->op->kernel);
        cli_json_string(json, "reason", "%s", box->op->reason);
    } else {
        cli_json_string(json, "from", "%s", box->copy->from);
        cli_json_string(json, "to", "%s", box->copy->to);
        cli_json_number(json, "bytes", "%" PRIu64, box->copy->bytes);
    }
}

static void write_event(cli_trace *trace, const rn_session *session, const rn_event_info *event,
                        const cli_boxes *boxes) {
    cli_json *json = &trace->json;
    /* Both ends are rounded to nanoseconds, so that neighbours never overlap. */
    double start = round((trace->seconds + event->start) * 1e9),
           end = round((trace->seconds + event->start + event->seconds) * 1e9);
    cli_json_open_line(json, NULL, '{');
    cli_json_string(json, "name", "%s%s", cli_event_verb(event), event->name);
    cli_json_string(json, "cat", "%s", cli_event_category(event));
    cli_json_string(json, "ph", "X");
    cli_json_number(json, "pid", "%d", PROCESS);
    cli_json_number(json, "tid", "%zu", FIRST_THREAD + cli_track_of(session, event));
    cli_json_number(json, "ts", "%.3f", start / 1000);
    cli_json_number(json, "dur", "%.3f", (end - start) / 1000);
    cli_json_open(json, "args", '{');
    cli_json_string(json, "time", trace->is_modelled ? "modelled" : "measured");
    if (event->id != RN_NO_ID)
        write_arguments(json, &boxes->items[event->id]);
    cli_json_close(json, '}');
    cli_json_close(json, '}');
}

rn_status cli_trace_run(cli_trace *trace, rn_session *session, const rn_feed *feeds,
                        size_t feed_count, rn_fetch *fetches, size_t fetch_count) {
    if (cli_was_interrupted())
        cli_end_as_interrupted(); /* the signal came between runs, so nothing was cancelled */
    if (!trace->path)
        return rn_session_run(session, feeds, feed_count, fetches, fetch_count);
    rn_report *report;
    rn_status status =
        rn_session_profile(session, feeds, feed_count, fetches, fetch_count, &report);
    if (status)
        return status;
    trace->is_modelled = rn_report_timing(report)->modelled;
    if (!trace->json.depth)
        write_header(trace, session);
    cli_boxes boxes = cli_boxes_of(report);
    for (size_t i = 0; rn_report_event(report, i); i++)
        write_event(trace, session, rn_report_event(report, i), &boxes);
    trace->seconds += rn_report_timing(report)->seconds;
    rn_free(boxes.items);
    rn_report_free(report);
    return RN_OK;
}

cli_status cli_trace_save(cli_trace *trace, const rn_session *session, bool quiet) {
    if (!trace->path)
        return CLI_DONE;
    cli_json_close_line(&trace->json, ']');
    cli_json_close(&trace->json, '}');
    CLI_TRY(cli_output_save(trace->path, &trace->json.text));
    if (!quiet)
        cli_say(RN_LOG_INFO, "wrote the trace to %s: %s", trace->path,
                describe_times(trace, session));
    return CLI_DONE;
}
