/* The flag --versus, which names the options of a second placement. */
#include <string.h>

#include "cli/commands/place/scene.h"

/* Takes an option's key, or its flag without the leading dashes. */
static rn_label key_in(const char *assignment) {
    rn_label key = rn_label_printf("%.*s", (int)strcspn(assignment, "="), assignment);
    for (char *dash; (dash = strchr(key.text, '-'));)
        *dash = '_';
    return key;
}

static const char *value_before(const cli_call *call, const char *key) {
    const char *given = cli_option(call, key);
    size_t index = 0;
    while (strcmp(rn_option_at(index)->key, key) != 0)
        index++;
    return *given ? given : cli_option_default(rn_option_at(index));
}

cli_status cli_set_versus_options(const cli_call *call, rn_label *before, rn_label *after) {
    const char *text;
    for (size_t i = 0; (text = cli_value_at(call, "versus", i)); i++) {
        rn_label key = key_in(text);
        const char *value = strchr(text, '=') + 1, *separator = i ? "; " : "";
        if (rn_options_set(call->options, key.text, value))
            return cli_misuse("--versus: %s", rn_error_message());
        rn_label_append(before, "%s%s: %s", separator, key.text, value_before(call, key.text));
        rn_label_append(after, "%s%s: %s", separator, key.text, value);
    }
    return CLI_DONE;
}
