/* The definition of a command, which drives both its parsing and its help. main.c lists them
 * all. */
#ifndef CLI_UI_COMMAND_H
#define CLI_UI_COMMAND_H

#include "cli/common.h"

typedef struct cli_flag {
    const char *name;  /* without the dashes */
    const char *value; /* its name in the help, such as "N"; NULL for a boolean */
    const char *summary;
} cli_flag;

typedef struct cli_call cli_call;

typedef struct cli_command {
    const char *name;
    const char *operands; /* "MODEL", or "[NAME]" for one that may be left out; NULL for none */
    const char *summary;
    const char *details;   /* lines for its help, or NULL */
    const cli_flag *flags; /* ends with a zeroed row; may be NULL */
    /* Whether its help lists the library's options, which are always accepted. */
    bool takes_options;
    bool only_plans; /* it runs nothing, so it reads no weights and makes up no data */
    cli_status (*run)(const cli_call *call);
} cli_command;

enum { CLI_MAX_OPERANDS = 2 };

typedef struct cli_setting {
    const cli_flag *flag;
    const char *value;
} cli_setting;

/* A command line that has been parsed and checked. */
struct cli_call {
    const cli_command *command;
    const char *operands[CLI_MAX_OPERANDS]; /* NULL where left out */
    cli_setting *settings;
    size_t setting_count;
    rn_options *options;
    const char **option_values; /* indexed as in rn_option_at; NULL where not given */
    bool quiet;                 /* the log level is above info */
};

/* Returns the last value given to a flag, or NULL. */
const char *cli_value(const cli_call *call, const char *flag);
/* Returns one value of a flag that may be repeated, or NULL past the last. */
const char *cli_value_at(const cli_call *call, const char *flag, size_t index);
size_t cli_value_count(const cli_call *call, const char *flag);
/* Returns a library option's value from its flag, or else from the environment, or else "". */
const char *cli_option(const cli_call *call, const char *key);
bool cli_is_set(const cli_call *call, const char *boolean_flag);
/* Parses a flag as a whole number of at least `least`. It leaves `number` alone if the flag is
 * absent. */
cli_status cli_count(const cli_call *call, const char *flag, int64_t least, int64_t *number);

/* `words` is the command line without the names of the program and the command. */
cli_status cli_parse(const cli_command *command, char **words, size_t count, cli_call *call);
void cli_call_release(cli_call *call);

void cli_print_overview(const cli_command *const *commands, size_t count);
void cli_print_help(const cli_command *command);
void cli_print_manual(const cli_command *const *commands, size_t count);
void cli_print_completion(const cli_command *const *commands, size_t count);

#define CLI_EXAMPLE "runnel run model.rnl --feed 'x=[[1, 2]]' --fetch y=result.npy"
#define CLI_EXIT_STATUSES "0 done, 1 failed, 2 wrong flags."

/* Returns a usage line, such as "run MODEL". */
rn_label cli_usage_label(const cli_command *command);
/* Returns an option's default on the command line, which logs more than the library does. */
const char *cli_option_default(const rn_option_info *option);
/* Spells an option as a flag: "memory_limit" becomes "--memory-limit". */
rn_label cli_flag_label(const char *name);
bool cli_option_is_boolean(const rn_option_info *option);

extern const cli_command cli_run, cli_train, cli_show, cli_convert, cli_ops, cli_bench, cli_place,
    cli_devices, cli_doctor, cli_selftest;

#endif
