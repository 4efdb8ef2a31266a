/* A timeline of runs in Chrome's trace format, which Perfetto opens. */
#ifndef CLI_IO_TRACE_H
#define CLI_IO_TRACE_H

#include "cli/io/json.h"

/* Start it as {.path = path}. With no path it records nothing. Release with
 * rn_text_release(&events). */
typedef struct cli_trace {
    const char *path;
    cli_json json;
    bool is_modelled;
    double seconds; /* of the runs so far, which are laid end to end */
} cli_trace;

/* rn_session_run, recorded. */
rn_status cli_trace_run(cli_trace *trace, rn_session *session, const rn_feed *feeds,
                        size_t feed_count, rn_fetch *fetches, size_t fetch_count);
/* Call it once, after at least one run. */
cli_status cli_trace_save(cli_trace *trace, const rn_session *session, bool quiet);

#endif
