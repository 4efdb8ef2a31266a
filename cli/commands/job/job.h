/* A job is a model with its feeds and fetches, as the flags --feed and --fetch give them. */
#ifndef CLI_COMMANDS_JOB_JOB_H
#define CLI_COMMANDS_JOB_JOB_H

#include "cli/commands/model.h"
#include "cli/io/source.h"
#include "cli/ui/command.h"

/* The rows of a flag table for a command that takes feeds. */
// clang-format off
#define CLI_FEED_FLAGS                                                                    \
    CLI_MODEL_FLAGS,                                                                      \
    {"feed", "NAME=VALUE", "Give a value: a literal such as [[1,2]], FILE or FILE:PART"}, \
    {"decimal", "point|comma", "The decimal mark of text tables, where it is ambiguous"}, \
    {"skip-lines", "N", "The lines above the numbers in text tables, likewise"},      \
    {"skip-empty-rows", NULL, "Leave out the rows of text tables that hold nothing"},     \
    {"pixels", "LOW..HIGH|imagenet", "What black and white become (floats: 0..1)"},       \
    {"crop", NULL, "Fit a picture to its input by cutting its edges, not by stretching"}
// clang-format on

/* A bool input of this name tells dropout and batch norm whether a run is part of training. */
#define CLI_MODE_INPUT "training"

/* A job owns all of its names and tensors. */
typedef struct cli_job {
    rn_graph *graph;
    rn_session *session;
    rn_feed *feeds;
    const rn_value **fed;  /* for each feed */
    rn_text *column_names; /* for each feed, as in cli_source */
    size_t feed_count;
    rn_fetch *fetches;
    const rn_value **fetched; /* for each fetch */
    const char **files;       /* for each fetch, what followed "=", or NULL */
    size_t fetch_count;
    cli_table_hints hints;
    cli_picture_hints picture_hints;
} cli_job;

/* Loads the model of the first operand and looks up every name, but reads no feed yet. Without
 * --fetch, the fetches are the model's outputs. Release the job even after a failure. */
cli_status cli_job_open(cli_job *job, const cli_call *call);
cli_status cli_job_read_feeds(cli_job *job, const cli_call *call);
/* Reads the feeds and creates the session. */
cli_status cli_job_start(cli_job *job, const cli_call *call);
void cli_job_release(cli_job *job);

/* Refuses any value of the flag that is not NAME=VALUE. */
cli_status cli_check_assignments(const cli_call *call, const char *flag);
/* Returns the length of the NAME in NAME=VALUE. Either part may hold a '=', so NAME is the longest
 * prefix that the model has, or else the text up to the first '='. */
size_t cli_job_name_length(const cli_job *job, const char *text);
/* Looks up the NAME in the value of that flag. */
cli_status cli_job_find(const cli_job *job, const char *flag, const char *text,
                        const rn_value **out);
/* Reads the VALUE of NAME=VALUE as --feed does, for that feed or in its place. On failure `out` may
 * hold a tensor to free. */
cli_status cli_job_read(const cli_job *job, const cli_call *call, const char *assignment,
                        size_t feed, rn_tensor **out);
/* Returns the file that NAME=VALUE reads, which the caller frees, or NULL for a literal. */
char *cli_job_file_of(const char *assignment);

/* Returns the model's CLI_MODE_INPUT, or NULL. */
const rn_value *cli_job_mode(const cli_job *job);
/* Feeds that input, if the model has it and the user has not fed it. */
cli_status cli_job_feed_mode(cli_job *job, bool is_training);

/* Returns the tensor that feeds `value`, or NULL. */
const rn_tensor *cli_job_feed_of(const cli_job *job, const rn_value *value);
/* Adds a feed for an input that has none yet, and takes ownership of `tensor`. */
void cli_job_add_feed(cli_job *job, const rn_value *input, const rn_tensor *tensor);

#endif
