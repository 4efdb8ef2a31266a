/* Parsing a command line against a command's definition. */
#include "cli/ui/command.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define TRUE_WORDS "true|1|yes|on"
#define FALSE_WORDS "false|0|no|off"

typedef struct parser {
    char **words, **end;
    size_t operand_count;
    cli_call *call;
} parser;

rn_label cli_flag_label(const char *name) {
    rn_label label = rn_label_printf("--%s", name);
    for (char *at = label.text; (at = strchr(at, '_'));)
        *at = '-';
    return label;
}

bool cli_option_is_boolean(const rn_option_info *option) {
    return strcmp(option->values, "true|false") == 0;
}

static bool is_flag(const char *word) {
    return word[0] == '-' && word[1];
}

static bool spells(const char *typed, const char *name) {
    return strcmp(typed, cli_flag_label(name).text) == 0;
}

/* Uses the next word as the value of a flag that had no "=VALUE". `wanted` is NULL for a boolean
 * flag, which takes the next word only if that spells true or false. */
static cli_status take_value(parser *p, const char *flag, const char *wanted, const char **value) {
    if (*value)
        return CLI_DONE;
    bool taken =
        p->words < p->end && (wanted ? strncmp(*p->words, "--", 2) != 0
                                     : cli_is_among(*p->words, TRUE_WORDS "|" FALSE_WORDS));
    if (!taken && wanted)
        return cli_misuse("%s needs a value: %s %s", flag, flag, wanted);
    *value = taken ? *p->words++ : "true";
    return CLI_DONE;
}

static cli_status set_flag(parser *p, const char *typed, const cli_flag *flag, const char *value) {
    CLI_TRY(take_value(p, typed, flag->value, &value));
    if (!flag->value && !cli_is_among(value, TRUE_WORDS "|" FALSE_WORDS))
        return cli_misuse("%s is true or false, not '%s'", typed, value);
    p->call->settings[p->call->setting_count++] = (cli_setting){flag, value};
    return CLI_DONE;
}

/* Returns the number of options if none has that key. */
static size_t option_index(const char *key) {
    size_t index = 0;
    while (rn_option_at(index) && strcmp(rn_option_at(index)->key, key) != 0)
        index++;
    return index;
}

static bool is_quiet(const char *level) {
    return !cli_is_among(level, "debug|info");
}

static cli_status set_option(parser *p, const char *typed, const rn_option_info *option,
                             const char *value) {
    CLI_TRY(take_value(p, typed, cli_option_is_boolean(option) ? NULL : option->values, &value));
    if (rn_options_set(p->call->options, option->key, value))
        return cli_misuse("%s: %s", typed, rn_error_message());
    p->call->option_values[option_index(option->key)] = value;
    if (strcmp(option->key, "log") == 0)
        p->call->quiet = is_quiet(value);
    return CLI_DONE;
}

/* Names are compared without their leading dashes, which would count as letters in common. */
static rn_label suggest_flag(const cli_command *command, const char *typed) {
    rn_guess guess = {.typo = typed};
    rn_arena arena = {0};
    for (const cli_flag *flag = command->flags; flag && flag->name; flag++)
        rn_guess_offer(&guess, flag->name);
    for (size_t i = 0; rn_option_at(i); i++) {
        rn_label spelled = cli_flag_label(rn_option_at(i)->key);
        rn_guess_offer(&guess, cli_require(rn_arena_printf(&arena, "%s", spelled.text + 2)));
    }
    rn_guess_offer(&guess, "help");
    /* Other tools have longer names for some flags, such as --batch-size and --num-epochs. */
    for (const cli_flag *flag = command->flags; !guess.best && flag && flag->name; flag++)
        if (strstr(typed, flag->name))
            guess.best = flag->name;
    rn_label hint = guess.best ? rn_label_printf("; did you mean '--%s'?", guess.best)
                               : rn_label_printf("; see 'runnel help %s'", command->name);
    rn_arena_release(&arena);
    return hint;
}

static cli_status parse_flag(parser *p, const char *word) {
    const cli_command *command = p->call->command;
    const char *equals = strchr(word, '='), *value = equals ? equals + 1 : NULL;
    size_t dashes = word[1] == '-' ? 2 : 1;
    rn_label name = rn_label_printf("%.*s", (int)(strcspn(word, "=") - dashes), word + dashes);
    rn_label typed = cli_flag_label(name.text);
    for (const cli_flag *flag = command->flags; flag && flag->name; flag++)
        if (dashes == 2 && spells(typed.text, flag->name))
            return set_flag(p, typed.text, flag, value);
    for (size_t i = 0; rn_option_at(i); i++)
        if (dashes == 2 && spells(typed.text, rn_option_at(i)->key))
            return set_option(p, typed.text, rn_option_at(i), value);
    return cli_misuse("unknown flag '%.*s%s'%s", (int)dashes, word, name.text,
                      suggest_flag(command, typed.text + 2).text);
}

static size_t count_operands(const cli_command *command, bool with_optional) {
    size_t count = 0;
    for (const char *at = command->operands; at && *at; at += strspn(at, " ")) {
        count += with_optional || *at != '[';
        at += strcspn(at, " ");
    }
    return count;
}

static cli_status add_operand(parser *p, const char *word) {
    const cli_command *command = p->call->command;
    if (p->operand_count == RN_MIN(count_operands(command, true), CLI_MAX_OPERANDS))
        return cli_misuse("unexpected argument '%s'; %ssee 'runnel help %s'", word,
                          strchr(word, ']') ? "put quotes around a literal, or " : "",
                          command->name);
    p->call->operands[p->operand_count++] = word;
    return CLI_DONE;
}

/* The command line logs at "info", and the library's default is "warning". An option that is set
 * explicitly overrides the environment, so this sets it only when RUNNEL_LOG is absent. */
static cli_status start_options(cli_call *call) {
    call->option_values = cli_alloc(option_index("") + 1, sizeof *call->option_values);
    CLI_TRY(cli_check(rn_options_create(&call->options)));
    const char *level = getenv("RUNNEL_LOG");
    if (!level || !*level)
        return cli_check(rn_options_set(call->options, "log", "info"));
    call->quiet = is_quiet(level);
    return CLI_DONE;
}

cli_status cli_parse(const cli_command *command, char **words, size_t count, cli_call *call) {
    *call = (cli_call){.command = command, .settings = cli_alloc(count, sizeof *call->settings)};
    CLI_TRY(start_options(call));
    parser p = {words, words + count, 0, call};
    for (bool flags_ended = false; p.words < p.end;) {
        const char *word = *p.words++;
        if (flags_ended || !is_flag(word))
            CLI_TRY(add_operand(&p, word));
        else if (strcmp(word, "--") == 0)
            flags_ended = true;
        else
            CLI_TRY(parse_flag(&p, word));
    }
    if (p.operand_count >= count_operands(command, false))
        return CLI_DONE;
    return cli_misuse("'%s' needs %s; see 'runnel help %s'", command->name, command->operands,
                      command->name);
}

void cli_call_release(cli_call *call) {
    rn_free(call->settings);
    rn_free(call->option_values);
    rn_options_free(call->options);
}

const char *cli_value_at(const cli_call *call, const char *flag, size_t index) {
    for (size_t i = 0; i < call->setting_count; i++)
        if (strcmp(call->settings[i].flag->name, flag) == 0 && index-- == 0)
            return call->settings[i].value;
    return NULL;
}

size_t cli_value_count(const cli_call *call, const char *flag) {
    size_t count = 0;
    while (cli_value_at(call, flag, count))
        count++;
    return count;
}

const char *cli_value(const cli_call *call, const char *flag) {
    size_t count = cli_value_count(call, flag);
    return count ? cli_value_at(call, flag, count - 1) : NULL;
}

const char *cli_option(const cli_call *call, const char *key) {
    const char *value = call->option_values[option_index(key)];
    rn_label variable = rn_label_printf("RUNNEL_%s", key);
    for (char *at = variable.text; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    if (!value)
        value = getenv(variable.text);
    return value ? value : "";
}

bool cli_is_set(const cli_call *call, const char *boolean_flag) {
    const char *value = cli_value(call, boolean_flag);
    return value && cli_is_among(value, TRUE_WORDS);
}

cli_status cli_count(const cli_call *call, const char *flag, int64_t least, int64_t *number) {
    const char *value = cli_value(call, flag);
    if (!value || (cli_parse_count(value, number) && *number >= least))
        return CLI_DONE;
    return cli_misuse("--%s takes a whole number of at least %" PRId64 ", not '%s'", flag, least,
                      value);
}
