/* A timeline of runs in Chrome's trace format, which Perfetto opens. */
#ifndef CLI_IO_TRACE_H
#define CLI_IO_TRACE_H

#include "cli/io/json.h"

/* Initialise it as {.path = path}. With no path it records nothing. The caller releases
 * json.text. */
typedef struct cli_trace {
    const char *path;
    cli_json json;
    bool is_modelled;
    double seconds; /* the total of the runs so far, which are laid end to end */
} cli_trace;

/* Like rn_session_run, but also records the run's events. */
rn_status cli_trace_run(cli_trace *trace, rn_session *session, const rn_feed *feeds,
                        size_t feed_count, rn_fetch *fetches, size_t fetch_count);
/* Call it once, after at least one run. */
cli_status cli_trace_save(cli_trace *trace, const rn_session *session, bool quiet);

#endif
