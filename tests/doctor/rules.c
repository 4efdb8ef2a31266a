/* The doctor's rules: their notation, and that every name in them exists. */
#define _POSIX_C_SOURCE 200809L
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/commands/doctor/rules.h"
#include "tests/support/check.h"

static size_t evaluate_rules(const doctor_fact *fact, const doctor_rule *rules) {
    size_t count = 0;
    for (; rules[count].id; count++) {
        doctor_all_hold(fact, rules[count].evidence);
        doctor_expand(fact, rules[count].cause);
        doctor_expand(fact, rules[count].fix);
    }
    return count;
}

/* An unknown name ends the process with a message that gives it, which fails this test. */
static void every_name_in_every_rule_exists(void **state) {
    doctor_evidence evidence = {0};
    doctor_fact *machine = doctor_add(&evidence, KIND_machine);
    for (int on_windows = 0; on_windows < 2; on_windows++) {
        doctor_set(machine, FIELD_system, on_windows ? "windows" : "linux");
        size_t count = evaluate_rules(machine, doctor_verdicts);
        for (const doctor_rule_set *set = doctor_rule_sets; set->kinds; set++) {
            doctor_all_hold(machine, set->evidence);
            count += evaluate_rules(machine, set->rules);
        }
        assert_true(count > 100);
    }
    doctor_release(&evidence);
}

static int exit_status_of(const char *conditions) {
    pid_t child = fork();
    if (!child) {
        static doctor_evidence evidence;
        doctor_all_hold(doctor_add(&evidence, KIND_machine), conditions);
        _exit(0);
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    return WEXITSTATUS(status);
}

static void a_misspelt_name_is_never_just_false(void **state) {
    assert_int_equal(exit_status_of("wsl, !card.driver, path={machine.home}"), 0);
    static const char *const misspelt[] = {"wls", "wsl, !no_gp", "!cards.driver", "card.drivers",
                                           "path=|{hom}"};
    for (size_t i = 0; i < RN_COUNT(misspelt); i++)
        assert_int_equal(exit_status_of(misspelt[i]), CLI_FAILED);
}

static void an_optional_clause_goes_with_its_empty_value(void **state) {
    doctor_evidence evidence = {0};
    doctor_fact *fact = doctor_add(&evidence, KIND_machine);
    doctor_set(fact, FIELD_path, "a b");
    assert_string_equal(doctor_expand(fact, "{'path}[ ({version})] is[ {path}].[ Also {more}.]"),
                        "'a b' is a b.");
    doctor_release(&evidence);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_name_in_every_rule_exists),
        cmocka_unit_test(a_misspelt_name_is_never_just_false),
        cmocka_unit_test(an_optional_clause_goes_with_its_empty_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
