/* Chooses the cases and dtypes that `runnel selftest` runs. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands/selftest/suite.h"
#include "cli/ui/console.h"

static cli_status choose_op(selftest_suite *s, const char *name) {
    rn_guess guess = {.typo = name};
    for (size_t op = 0; op < s->op_count; op++) {
        rn_guess_offer(&guess, rn_op_name(op));
        if (strcmp(rn_op_name(op), name) != 0)
            continue;
        s->chosen[op] = true;
        return CLI_DONE;
    }
    return cli_fail("there is no op '%s'%s", name,
                    cli_guess_hint(&guess, "; see 'runnel ops'").text);
}

static cli_status choose_ops(selftest_suite *s) {
    while (rn_op_name(s->op_count))
        s->op_count++;
    s->chosen = cli_alloc(s->op_count, sizeof *s->chosen);
    const char *list = s->call->operands[0];
    for (size_t op = 0; op < s->op_count; op++)
        s->chosen[op] = !list;
    for (size_t length; list; list = list[length] ? list + length + 1 : NULL) {
        length = strcspn(list, ",");
        CLI_TRY(choose_op(s, rn_label_printf("%.*s", (int)RN_MIN(length, 100), list).text));
    }
    return CLI_DONE;
}

/* A list cannot be fetched, so an op that gives one is tested inside another. */
static bool tests_op(const selftest_case *source, size_t op) {
    rn_label nested = rn_label_printf("(%s(", rn_op_name(op));
    const char *call = nested.text + 1;
    if (!strncmp(source->expression, call, strlen(call)))
        return true;
    return strstr(call, "tensor_list") && strstr(source->expression, nested.text);
}

static bool names_a_gpu(const char *device) {
    rn_label lower = rn_label_printf("%s", device);
    for (char *at = lower.text; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return strstr(lower.text, "gpu");
}

static void skip_cpu_only_ops(selftest_suite *s) {
    for (size_t row = 0; row < selftest_case_count; row++) {
        for (size_t op = 0; selftest_cases[row].cpu_only && op < s->op_count; op++) {
            if (!s->chosen[op] || !tests_op(&selftest_cases[row], op))
                continue;
            s->chosen[op] = false;
            printf("skipped %s, which runs only on the CPU\n", rn_op_name(op));
        }
    }
}

static void list_trials(selftest_suite *s) {
    static const rn_dtype dtypes[] = {RN_F32, RN_I32, RN_BOOL, RN_F64, RN_F16, RN_BF16, RN_I8,
                                      RN_I16, RN_I64, RN_U8,   RN_U16, RN_U32, RN_U64};
    s->trials = cli_alloc(selftest_case_count * RN_COUNT(dtypes), sizeof *s->trials);
    for (size_t op = 0; op < s->op_count; op++) {
        for (size_t row = 0; s->chosen[op] && row < selftest_case_count; row++) {
            const selftest_case *source = &selftest_cases[row];
            bool varies = strchr(source->expression, 'T') || strchr(source->declarations, 'T');
            for (size_t i = 0; tests_op(source, op) && i < RN_COUNT(dtypes); i++) {
                if (!rn_op_accepts(op, dtypes[i]))
                    continue;
                s->trials[s->trial_count++] =
                    (selftest_trial){.source = source, .op = op, .dtype = dtypes[i]};
                if (!varies || !cli_is_set(s->call, "all-dtypes"))
                    break;
            }
        }
    }
}

cli_status selftest_choose_trials(selftest_suite *s, const char *device) {
    CLI_TRY(choose_ops(s));
    if (names_a_gpu(device))
        skip_cpu_only_ops(s);
    list_trials(s);
    return CLI_DONE;
}
