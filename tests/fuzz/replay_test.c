/* Runs each fuzz target on the inputs kept for it: its seeds, and those that once found a fault. */
#include "base/platform/library.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/check.h"

static void kept_inputs_break_no_promise(void **state) {
    for (const fuzz_target *target = fuzz_targets; target->name; target++) {
        rn_arena arena = {0};
        rn_names names = {0};
        const char *folder =
            rn_path_join(&arena, RUNNEL_SOURCE_DIR "/tests/fuzz/inputs", target->name);
        assert_ok(rn_folder_names(&arena, folder, &names));
        if (!names.count)
            fail_test("%s has no inputs", folder);
        for (size_t i = 0; i < names.count; i++) {
            rn_blob *blob = NULL;
            print_message("%s/%s\n", target->name, names.items[i]);
            assert_ok(rn_blob_read(rn_path_join(&arena, folder, names.items[i]), &blob));
            target->run((rn_bytes){blob->bytes, blob->size});
            rn_blob_release(blob);
        }
        rn_free(names.items);
        rn_arena_release(&arena);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(kept_inputs_break_no_promise)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
