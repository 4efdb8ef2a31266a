/* Variables and checkpoints, through the public calls. */
#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/crc32.h"
#include "base/platform/thread.h"
#include "tests/doubles/use.h"
#include "tests/support/session.h"

#define CPU "disable=cuda threads=1 "
#define MODEL                       \
    "var w = random_normal([3])\n"  \
    "var b = zeros([])\n"           \
    "noise = random_uniform([3])\n" \
    "y = reduce_sum(w * [1, 2, 3]) + b\n"
#define TRAINING MODEL "step = adam((y + reduce_sum(noise)) ** 2, 0.1)\n"
#define FILE_NAME "saved.safetensors"

static char folder[] = "/tmp/runnel-checkpoint-XXXXXX";
static atomic_long countdown;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#define FAIL_ON_COUNTDOWN(name, parameters, arguments)                             \
    void *__real_##name parameters;                                                \
    void *__wrap_##name parameters {                                               \
        return countdown > 0 && --countdown == 0 ? NULL : __real_##name arguments; \
    }
FAIL_ON_COUNTDOWN(malloc, (size_t size), (size))
FAIL_ON_COUNTDOWN(calloc, (size_t count, size_t size), (count, size))
FAIL_ON_COUNTDOWN(realloc, (void *memory, size_t size), (memory, size))
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void take_steps(rn_session *session, int count) {
    for (int i = 0; i < count; i++)
        assert_ok(run_status(session, "", "step"));
}

static uint32_t digest_of_file(const char *path) {
    rn_blob *blob;
    assert_ok(rn_blob_read(path, &blob));
    uint32_t digest = rn_crc32(&(rn_bytes){blob->bytes, blob->size}, 1);
    rn_blob_release(blob);
    return digest;
}

/* Stands for all of a session's state. */
static uint32_t digest_of(rn_session *session) {
    assert_ok(rn_session_save(session, "digest", NULL));
    return digest_of_file("digest");
}

static void check_variable(rn_session *session, const char *name, const char *literal) {
    rn_tensor *value;
    assert_ok(rn_session_get_variable(session, name, &value));
    assert_tensor(value, literal);
    rn_tensor_free(value);
}

static rn_status set_variable(rn_session *session, const char *name, const char *literal) {
    rn_tensor *value = tensor_from(literal);
    rn_status status = rn_session_set_variable(session, name, value);
    rn_tensor_free(value);
    return status;
}

static void save_from(const char *source, int steps) {
    rn_session *session = session_for(source, CPU "seed=1");
    take_steps(session, steps);
    assert_ok(rn_session_save(session, FILE_NAME, "row 7"));
    rn_session_free(session);
}

static void write_bytes(const char *path, const void *bytes, size_t size) {
    unlink(path); /* some file systems sync a file that is overwritten */
    FILE *file = fopen(path, "wb");
    require(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0);
}

static void the_checksum_is_zlibs(void **state) {
    (void)state;
    assert_int_equal(rn_crc32(&(rn_bytes){"123456789", 9}, 1), 0xcbf43926);
    assert_int_equal(rn_crc32((rn_bytes[]){{"1", 1}, {"23456789", 8}}, 2), 0xcbf43926);
}

static void one_variable_is_read_and_set(void **state) {
    (void)state;
    rn_session *session = session_for(MODEL "var empty = zeros([0, 2])", CPU);
    rn_tensor *value;
    check_variable(session, "b", "0");
    assert_ok(set_variable(session, "w", "[1.0, 1, 1]"));
    assert_gives(session, "", "y", "6");
    assert_ok(set_variable(session, "b", "4.0"));
    assert_gives(session, "", "y", "10");
    assert_fails(set_variable(session, "w", "[1.0, 1]"), RN_INVALID_ARGUMENT,
                 "'w' is f32[3], and cannot become f32[2]");
    assert_fails(set_variable(session, "b", "4"), RN_INVALID_ARGUMENT, "cannot become i32[]");
    assert_fails(set_variable(session, "y", "4.0"), RN_INVALID_ARGUMENT, "is not a variable");
    assert_fails(rn_session_get_variable(session, "emptyy", &value), RN_NOT_FOUND, "'empty'");
    assert_null(value);
    assert_ok(rn_session_save(session, FILE_NAME, NULL));
    assert_ok(rn_session_restore(session, FILE_NAME, NULL));
    check_variable(session, "w", "[1, 1, 1]");
    rn_session_free(session);
}

/* The second session has another seed, and plans that were made with it. */
static void check_resuming(const char *settings) {
    rn_session *unbroken = session_for(TRAINING, settings),
               *resumed = session_for(TRAINING, settings);
    const char *position;
    take_steps(unbroken, 3);
    take_steps(resumed, 1);
    assert_ok(rn_session_save(unbroken, FILE_NAME, "a \"quoted\"\nposition"));
    assert_ok(rn_session_restore(resumed, FILE_NAME, &position));
    assert_string_equal(position, "a \"quoted\"\nposition");
    take_steps(unbroken, 3);
    assert_int_not_equal(digest_of(resumed), digest_of(unbroken));
    take_steps(resumed, 3);
    assert_int_equal(digest_of(resumed), digest_of(unbroken));
    rn_session_free(unbroken);
    rn_session_free(resumed);
}

static void a_restored_session_goes_on_the_same(void **state) {
    (void)state;
    check_resuming(CPU);
    check_resuming("sim_gpus=1");
}

static void likewise_on_the_doubles(void **state) {
    (void)state;
    use_doubles("13");
    check_resuming("soft_placement=false");
}

static void a_variable_that_is_read_first_can_still_be_updated(void **state) {
    (void)state;
    rn_session *session = session_for("var big = zeros([200000])\nstep = assign_add(big, 1)",
                                      "sim_gpus=1 gpu_memory_limit=1M");
    assert_ok(rn_session_save(session, FILE_NAME, NULL));
    take_steps(session, 2);
    rn_session_free(session);
}

typedef struct stepper {
    rn_session *session;
    atomic_bool stop;
} stepper;

static void step_until_stopped(void *context) {
    stepper *s = context;
    rn_fetch step = {"step", NULL};
    while (!s->stop && rn_session_run(s->session, NULL, 0, &step, 1) == RN_OK)
        rn_thread_yield();
    rn_tensor_free(step.tensor);
}

static void a_save_falls_between_the_runs_of_other_threads(void **state) {
    (void)state;
    const char *source = "var a = zeros([20000]); var b = zeros([20000])\n"
                         "step = reduce_sum(assign_add(a, 1) + assign_add(b, 1))\n"
                         "agree = reduce_all(a == b)";
    stepper s = {.session = session_for(source, CPU)};
    rn_session *reader = session_for(source, CPU);
    rn_thread thread;
    assert_ok(rn_thread_start(&thread, step_until_stopped, &s));
    for (int i = 0; i < 10; i++) {
        assert_ok(rn_session_save(s.session, FILE_NAME, NULL));
        assert_ok(rn_session_restore(reader, FILE_NAME, NULL));
        assert_gives(reader, "", "agree", "true");
        assert_ok(rn_session_restore(s.session, FILE_NAME, NULL));
    }
    s.stop = true;
    rn_thread_join(&thread);
    rn_session_free(s.session);
    rn_session_free(reader);
}

static void an_evaluation_leaves_no_trace(void **state) {
    (void)state;
    rn_session *session = session_for(TRAINING, CPU);
    take_steps(session, 2);
    uint32_t before = digest_of(session);
    rn_fetch step = {"step", NULL};
    assert_ok(rn_session_evaluate(session, NULL, 0, &step, 1));
    assert_tensor(step.tensor, "3");
    assert_int_equal(digest_of(session), before);
    rn_tensor_free(step.tensor);
    rn_session_free(session);
}

static void an_optimiser_is_restored_whole_or_not_at_all(void **state) {
    (void)state;
    save_from(TRAINING, 2);
    rn_session *inference = session_for(MODEL, CPU),
               *afresh = session_for(TRAINING, CPU "log=info");
    rn_session *other = session_for(MODEL "step = sgd(y, 0.1, 0.9)", CPU);
    assert_fails(rn_session_restore(other, FILE_NAME, NULL), RN_INVALID_ARGUMENT,
                 "'step/w/velocity' is f32[3] in the graph, and missing in the file");
    assert_contains(rn_error_message(), "'step/w/m' is missing in the graph");
    assert_ok(rn_session_restore_weights(other, FILE_NAME));
    check_variable(other, "step/count", "0");

    assert_ok(rn_session_restore(inference, FILE_NAME, NULL));
    assert_ok(rn_session_save(inference, FILE_NAME, NULL));
    assert_ok(rn_session_restore(afresh, FILE_NAME, NULL));
    assert_contains(session_log(), "holds no optimiser's state");
    rn_tensor *wanted = fetched(other, "", "y"), *got = fetched(afresh, "", "y");
    assert_memory_equal(rn_tensor_data(got), rn_tensor_data(wanted), sizeof(float));
    rn_tensor_free(wanted);
    rn_tensor_free(got);
    rn_session_free(inference);
    rn_session_free(afresh);
    rn_session_free(other);
}

static void plain_weights_are_a_start(void **state) {
    (void)state;
    const rn_tensor *tensors[] = {tensor_from("[1.0, 0, 1]"), tensor_from("2.0")};
    const char *names[] = {"w", "b"}, *position = "";
    rn_session *session = session_for(TRAINING, CPU);
    assert_ok(rn_tensor_save_safetensors(FILE_NAME, names, tensors, 1));
    assert_fails(rn_session_restore(session, FILE_NAME, NULL), RN_INVALID_ARGUMENT, "'b' is f32[]");
    assert_ok(rn_tensor_save_npy("w.npy", tensors[0]));
    assert_fails(rn_session_restore(session, "w.npy", NULL), RN_BAD_FILE, "has no names");
    assert_ok(rn_tensor_save_safetensors(FILE_NAME, names, tensors, 2));
    assert_ok(rn_session_restore(session, FILE_NAME, &position));
    assert_null(position);
    assert_gives(session, "", "y", "6");
    for (int i = 0; i < 2; i++)
        rn_tensor_free((rn_tensor *)tensors[i]);
    rn_session_free(session);
}

static void a_misfit_is_listed_in_full_and_changes_nothing(void **state) {
    (void)state;
    save_from("var fits = 1.0; var shape = [1.0]; var dtype = 1; var extra = 1.0; var k = 1.0", 0);
    rn_session *session = session_for(
        "var fits = 2.0; var shape = [[1.0]]; var dtype = 1.0; var lacking = true; k = 1.0", CPU);
    assert_fails(rn_session_restore(session, FILE_NAME, NULL), RN_INVALID_ARGUMENT,
                 FILE_NAME ": it does not fit the graph, so nothing was restored:\n"
                           "  'shape' is f32[1, 1] in the graph, and f32[1] in the file\n"
                           "  'dtype' is f32[] in the graph, and i32[] in the file\n"
                           "  'lacking' is bool[] in the graph, and missing in the file\n"
                           "  'extra' is missing in the graph, and f32[] in the file\n"
                           "  'k' is not a variable in the graph, and f32[] in the file");
    check_variable(session, "fits", "2");
    rn_session_free(session);

    char source[2000] = "";
    for (int i = 0; i < 95; i++)
        sprintf(source + strlen(source), "var v%d = 0\n", i);
    session = session_for(source, CPU);
    assert_fails(rn_session_restore(session, FILE_NAME, NULL), RN_INVALID_ARGUMENT, "in the log");
    assert_int_equal(count_occurrences(rn_error_message(), "in the file") +
                         count_occurrences(session_log(), "in the file"),
                     100);
    rn_session_free(session);
}

static void all_damage_is_refused_by_name(void **state) {
    (void)state;
    save_from(TRAINING, 2);
    rn_session *session = session_for(TRAINING, CPU);
    uint32_t before = digest_of(session);
    char bytes[2048] = {0};
    FILE *file = fopen(FILE_NAME, "rb");
    require(file);
    size_t size = fread(bytes, 1, sizeof bytes - 1, file);
    fclose(file);
    for (size_t at = 0; at < size; at++) {
        write_bytes("cut", bytes, at);
        assert_fails(rn_session_restore(session, "cut", NULL), RN_BAD_FILE, "cut: ");
        bytes[at] = (char)(bytes[at] ^ 1 << at % 8);
        write_bytes("flipped", bytes, size);
        assert_int_not_equal(rn_session_restore(session, "flipped", NULL), RN_OK);
        assert_contains(rn_error_message(), "flipped: ");
        bytes[at] = (char)(bytes[at] ^ 1 << at % 8);
    }
    strstr(bytes + 8, "version\":\"1")[10] = '2';
    write_bytes("newer", bytes, size);
    assert_fails(rn_session_restore(session, "newer", NULL), RN_UNSUPPORTED, "format version 2");
    assert_fails(rn_session_restore(session, "absent", NULL), RN_NOT_FOUND, "absent");
    assert_int_equal(digest_of(session), before);
    rn_session_free(session);
}

/* The file is TRAINING after two steps from seed 1. It is never to be written again. */
static void version_1_is_read_for_ever(void **state) {
    (void)state;
    rn_session *session = session_for(TRAINING, CPU);
    const char *position;
    assert_ok(rn_session_restore(session, RUNNEL_SOURCE_DIR "/tests/train/version_1.safetensors",
                                 &position));
    assert_string_equal(position, "row 7");
    check_variable(session, "w", "[-0.104292706, -0.341364503, -0.17550686]");
    check_variable(session, "step/b/v", "0.00738407485");
    assert_gives(session, "", "noise", "[0.794996679, 0.674568892, 0.602313936]");
    assert_gives(session, "", "step", "3");
    rn_session_free(session);
}

static void running_out_of_memory_changes_nothing(void **state) {
    (void)state;
    save_from(TRAINING, 2);
    uint32_t saved = digest_of_file(FILE_NAME);
    bool restored = false, has_saved = false;
    long nth = 1;
    for (; !restored || !has_saved; nth++) {
        rn_session *session = session_for(TRAINING, CPU "seed=2");
        uint32_t before = digest_of(session);
        countdown = nth;
        rn_status status = rn_session_restore(session, FILE_NAME, &(const char *){NULL});
        restored = countdown > 0;
        countdown = 0;
        if (status)
            assert_fails(status, RN_OUT_OF_MEMORY, "memory");
        assert_int_equal(digest_of(session) == before, status != RN_OK);
        assert_ok(rn_session_restore(session, FILE_NAME, NULL));
        countdown = nth;
        status = rn_session_save(session, FILE_NAME, "row 7");
        has_saved = countdown > 0;
        countdown = 0;
        if (status)
            assert_fails(status, RN_OUT_OF_MEMORY, "memory");
        assert_int_equal(digest_of_file(FILE_NAME), saved);
        rn_session_free(session);
    }
    assert_true(nth > 20);
}

#define COUNTER "var n = zeros([100000])\nstep = assign_add(n, 1)"

static void a_full_disk_leaves_the_last_one(void **state) {
    (void)state;
    rn_session *session = session_for(COUNTER, CPU);
    assert_ok(rn_session_save(session, FILE_NAME, NULL));
    uint32_t saved = digest_of_file(FILE_NAME);
    take_steps(session, 1);
    struct rlimit usual;
    require(getrlimit(RLIMIT_FSIZE, &usual) == 0);
    signal(SIGXFSZ, SIG_IGN);
    for (rlim_t room = 3; room < 400000; room *= 7) {
        require(setrlimit(RLIMIT_FSIZE, &(struct rlimit){room, usual.rlim_max}) == 0);
        rn_status status = rn_session_save(session, FILE_NAME, NULL);
        require(setrlimit(RLIMIT_FSIZE, &usual) == 0);
        assert_fails(status, RN_IO_ERROR, "cannot write '" FILE_NAME "'");
        assert_int_equal(digest_of_file(FILE_NAME), saved);
    }
    rn_session_free(session);
}

static void a_kill_at_any_moment_leaves_a_whole_one(void **state) {
    (void)state;
    rn_session *session = session_for(COUNTER, CPU);
    assert_ok(rn_session_save(session, FILE_NAME, NULL));
    uint64_t seed = 5;
    float count = 0;
    for (int kills = 0; kills < (full_run() ? 300 : 20) || count == 0; kills++) {
        pid_t child = fork();
        require(child >= 0);
        while (!child)
            if (run_status(session, "", "step") || rn_session_save(session, FILE_NAME, NULL))
                _exit(1);
        usleep((useconds_t)random_between(&seed, 0, 10000 + 500 * kills));
        int status;
        require(kill(child, SIGKILL) == 0 && waitpid(child, &status, 0) == child);
        assert_true(WIFSIGNALED(status));
        assert_ok(rn_session_restore(session, FILE_NAME, NULL));
        rn_tensor *n = fetched(session, "", "n");
        const float *counts = rn_tensor_data(n);
        assert_true(counts[0] >= count && counts[0] == counts[99999]);
        count = counts[0];
        rn_tensor_free(n);
    }
    rn_session_free(session);
}

static int enter_folder(void **state) {
    (void)state;
    return !mkdtemp(folder) || chdir(folder) != 0;
}

static int remove_folder(void **state) {
    (void)state;
    DIR *files = opendir(".");
    if (!files)
        return 1;
    for (const struct dirent *file; (file = readdir(files));)
        unlink(file->d_name);
    closedir(files);
    return rmdir(folder);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_checksum_is_zlibs),
        cmocka_unit_test(one_variable_is_read_and_set),
        cmocka_unit_test(a_restored_session_goes_on_the_same),
        cmocka_unit_test(a_variable_that_is_read_first_can_still_be_updated),
        cmocka_unit_test(a_save_falls_between_the_runs_of_other_threads),
        cmocka_unit_test(an_evaluation_leaves_no_trace),
        cmocka_unit_test(an_optimiser_is_restored_whole_or_not_at_all),
        cmocka_unit_test(plain_weights_are_a_start),
        cmocka_unit_test(a_misfit_is_listed_in_full_and_changes_nothing),
        cmocka_unit_test(all_damage_is_refused_by_name),
        cmocka_unit_test(version_1_is_read_for_ever),
        cmocka_unit_test(running_out_of_memory_changes_nothing),
        cmocka_unit_test(a_full_disk_leaves_the_last_one),
        cmocka_unit_test(a_kill_at_any_moment_leaves_a_whole_one),
        cmocka_unit_test(likewise_on_the_doubles)};
    return cmocka_run_group_tests(tests, enter_folder, remove_folder);
}
