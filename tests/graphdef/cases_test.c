/* GraphDefs and SavedModels against the results that TensorFlow gave.
 *
 * These are the public ones of $RUNNEL_SHARED, or else the case folders that are given as
 * arguments. Every one must pass: there are no exceptions. */
#include <string.h>

#include "base/platform/file.h"
#include "tests/doubles/use.h"
#include "tests/support/round_trip.h"

static rn_names given;

typedef rn_status checker(const model_case *, const char *);

static void check_cases(const char *kind, checker *check, const char *prefix,
                        const char *settings) {
    rn_arena arena = {0};
    rn_names folders = given.count ? given : shared_cases(&arena, kind);
    size_t tried = 0, failed = 0;
    for (size_t i = 0; i < folders.count; i++) {
        const char *name = rn_path_file_name(folders.items[i]);
        if (strncmp(name, prefix, strlen(prefix)) != 0)
            continue;
        model_case c;
        model_case_read(folders.items[i], &c);
        tried++;
        if (check(&c, settings) != RN_OK) {
            print_message("%s: %s\n", name, rn_error_message());
            failed++;
        }
        model_case_release(&c);
    }
    rn_arena_release(&arena);
    print_message("%zu of %zu graphs match\n", tried - failed, tried);
    require(tried && !failed);
}

static void every_graph_matches(void **state) {
    (void)state;
    check_cases("graphdef", model_case_check, "", "disable=cuda");
}

static void every_graph_matches_without_folding(void **state) {
    (void)state;
    check_cases("graphdef", model_case_check, "", "disable=cuda constant_folding=false");
}

static void every_graph_matches_once_converted(void **state) {
    (void)state;
    check_cases("graphdef", model_case_check_converted, "", "disable=cuda");
}

static void whole_models_match_on_the_doubles(void **state) {
    (void)state;
    use_doubles("13");
    check_cases("graphdef", model_case_check, "model_", "");
    require(doubles_count().library_work && doubles_count().launches &&
            doubles_count().graph_launches);
}

static void every_public_saved_model_matches(void **state) {
    (void)state;
    check_cases("saved", model_case_check, "", "disable=cuda");
    check_cases("saved", model_case_check, "", "disable=cuda optimize=false");
    check_cases("saved", model_case_check_converted, "", "disable=cuda");
}

static void public_saved_models_match_on_the_doubles(void **state) {
    (void)state;
    use_doubles("13");
    check_cases("saved", model_case_check, full_run() ? "" : "serving_", "");
    require(doubles_count().launches);
}

int main(int argc, char **argv) {
    given = (rn_names){(const char **)argv + 1, (size_t)argc - 1, 0};
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_graph_matches),
        cmocka_unit_test(every_graph_matches_without_folding),
        cmocka_unit_test(every_graph_matches_once_converted),
        cmocka_unit_test(every_public_saved_model_matches),
        cmocka_unit_test(whole_models_match_on_the_doubles),
        cmocka_unit_test(public_saved_models_match_on_the_doubles),
    };
    /* The doubles compute with plain loops, and would take minutes over a ResNet. */
    if (given.count)
        cmocka_set_skip_filter("*_on_the_doubles");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
