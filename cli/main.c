/* The program `runnel`: the table of commands, and dispatching to one of them. */
#include <string.h>

#include "cli/io/files.h"
#include "cli/io/system.h"
#include "cli/ui/command.h"
#include "cli/ui/console.h"

static cli_status help(const cli_call *call);

static cli_status version(const cli_call *call) {
    (void)call;
    printf("runnel %s\n", rn_version());
    return CLI_DONE;
}

static const cli_flag help_flags[] = {
    {"man", NULL, "Print the manual page, in roff"},
    {"completion", NULL, "Print the script that completes commands and flags in bash"},
    {0},
};

static const cli_command help_command = {
    .name = "help",
    .operands = "[COMMAND]",
    .summary = "Describe a command and its flags (also --help)",
    .flags = help_flags,
    .run = help,
};

static const cli_command version_command = {
    .name = "version",
    .summary = "Print the version (also --version)",
    .run = version,
};

static const cli_command *const commands[] = {
    &cli_run, &cli_train,   &cli_show,   &cli_convert,  &cli_place,    &cli_bench,
    &cli_ops, &cli_devices, &cli_doctor, &cli_selftest, &help_command, &version_command,
};

static const cli_command *find_command(const char *name) {
    for (size_t i = 0; i < RN_COUNT(commands); i++)
        if (strcmp(name, commands[i]->name) == 0)
            return commands[i];
    return NULL;
}

static cli_status unknown_command(const char *word) {
    rn_guess guess = {.typo = word};
    for (size_t i = 0; i < RN_COUNT(commands); i++)
        rn_guess_offer(&guess, commands[i]->name);
    rn_guess_offer(&guess, "--help");
    rn_guess_offer(&guess, "--version");
    if (!guess.best && cli_path_exists(word))
        return cli_misuse("unknown command '%s'; try 'runnel run %s'", word, word);
    return cli_misuse("unknown command '%s'%s", word,
                      cli_guess_hint(&guess, "; see 'runnel --help'").text);
}

static cli_status help(const cli_call *call) {
    const char *name = call->operands[0];
    if (cli_is_set(call, "man"))
        cli_print_manual(commands, RN_COUNT(commands));
    else if (cli_is_set(call, "completion"))
        cli_print_completion(commands, RN_COUNT(commands));
    else if (!name)
        cli_print_overview(commands, RN_COUNT(commands));
    else if (find_command(name))
        cli_print_help(find_command(name));
    else
        return unknown_command(name);
    return CLI_DONE;
}

static bool has_flag(char **words, size_t count, const char *flag, const char *short_flag) {
    for (size_t i = 0; i < count && strcmp(words[i], "--") != 0; i++)
        if (strcmp(words[i], flag) == 0 || strcmp(words[i], short_flag) == 0)
            return true;
    return false;
}

/* The command is the first word, unless flags come before it. This moves it to the front. */
static const cli_command *take_command(char **words, size_t count) {
    for (size_t i = 0; i < count && (i == 0 || words[0][0] == '-'); i++) {
        char *word = words[i];
        if (!find_command(word))
            continue;
        memmove(words + 1, words, i * sizeof *words);
        words[0] = word;
        return find_command(word);
    }
    return NULL;
}

static cli_status dispatch(char **words, size_t count) {
    const cli_command *command = take_command(words, count);
    if (has_flag(words, count, "--help", "-h"))
        return help(&(cli_call){.operands = {command ? command->name : NULL}});
    if (has_flag(words, count, "--version", "-V"))
        return version(NULL);
    if (!count) {
        cli_print_overview(commands, RN_COUNT(commands));
        return cli_misuse("no command was given");
    }
    if (!command)
        return unknown_command(words[0]);
    cli_call call;
    cli_status status = cli_parse(command, words + 1, count - 1, &call);
    if (!status)
        status = command->run(&call);
    cli_call_release(&call);
    return status;
}

int main(int argc, char **argv) {
    /* With a large buffer, most output reaches a pipe in one write, before a reader such as `head`
     * exits. */
    static char buffer[1 << 16];
    if (!cli_terminal_width(stdout))
        setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    cli_system_start();
    cli_status status = dispatch(argv + 1, (size_t)RN_MAX(argc - 1, 0));
    int error = cli_flush_stdout();
    if (error)
        status = cli_fail("cannot write to standard output: %s", strerror(error));
    return (int)status;
}
