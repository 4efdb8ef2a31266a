/* A scene is a planned run with its totals, which `runnel place` writes in several formats. */
#ifndef CLI_COMMANDS_PLACE_SCENE_H
#define CLI_COMMANDS_PLACE_SCENE_H

#include "cli/ui/boxes.h"
#include "cli/ui/command.h"
#include "cli/ui/tracks.h"

typedef struct cli_tally {
    size_t count;
    double seconds;
} cli_tally;

enum { CLI_MOST_ADVICE = 8 };

typedef struct cli_scene {
    const char *title;
    const rn_session *session;
    const rn_report *report;
    cli_boxes boxes;

    size_t device_count;
    cli_tally *devices; /* the ops on each */
    cli_tally copies, gpu_kernels;
    uint64_t copied_bytes;
    double launch_seconds; /* the time that the host spends launching the GPUs' kernels */
    double last_launch;    /* when the host has queued them all */

    rn_text advice[CLI_MOST_ADVICE];
    size_t advice_count;

    const struct cli_scene *versus; /* a placement that the page shows beside this one, or NULL */
    rn_label label;                 /* the options in which the two differ */
} cli_scene;

/* scene.c */
cli_scene cli_scene_of(const char *title, const rn_session *session, const rn_report *report);
void cli_scene_release(cli_scene *scene);
/* Returns a caveat such as "GPUs are simulated and times are modelled". */
const char *cli_scene_caveat(const cli_scene *scene);
/* Gets row `index` of the totals. Returns false past the last. */
bool cli_scene_total(const cli_scene *scene, size_t index, rn_label *what, rn_label *amount);
/* Returns the fill colour of a device's ops. */
const char *cli_device_colour(size_t device);
#define CLI_COPY_COLOUR "#ffd9a8"
#define CLI_COPY_EDGE_COLOUR "#c2570c"
/* Shortens "/device:GPU:0" to "GPU:0". */
const char *cli_short_device(const char *name);

/* advice.c: points out costly patterns. */
void cli_scene_advise(cli_scene *scene);

/* versus.c: sets the options of --versus, and describes them as they were and as they now are. */
cli_status cli_set_versus_options(const cli_call *call, rn_label *before, rn_label *after);

/* tables.c */
void cli_scene_print_tables(const cli_scene *scene);
/* json.c */
void cli_scene_write_json(const cli_scene *scene, rn_text *out);
/* dot.c */
void cli_scene_write_dot(const cli_scene *scene, rn_text *out);
/* page.c */
void cli_scene_write_page(const cli_scene *scene, rn_text *out);

#endif
