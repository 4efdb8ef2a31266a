/* Sequences at the device's own interface, on the doubles: which groups it takes, where it uses
 * zero-copy access, and how its graphs are bounded and freed. */
#include <pthread.h>
#include <string.h>

#include "devices/group.h"
#include "tests/cuda/rig.h"
#include "tests/doubles/use.h"
#include "tests/support/check.h"

static rig r;

enum { MEMBERS = 3, MAX_ELEMENTS = 8192, SLOT = 64 << 10, MEMORY_BYTES = 4 * SLOT };

/* [upload] [kernel] [download], where the kernel has one input and one output of f32. */
typedef struct chain {
    kernel_case c;
    rn_kernel *kernel, *sequence;
    rn_member members[MEMBERS];
    rn_group group;
    char *memory;
} chain;

static void chain_describe(chain *ch) {
    static const int producers[] = {RN_NO_MEMBER, 0, 1};
    static const rn_member_kind kinds[] = {RN_MEMBER_UPLOAD, RN_MEMBER_KERNEL, RN_MEMBER_DOWNLOAD};
    assert_ok(rn_device_alloc(r.gpu, MEMORY_BYTES, (void **)&ch->memory));
    assert_ok(r.gpu->vtable->prepare(r.gpu, &ch->c.desc, (rn_constant *[]){NULL}, &ch->kernel));
    for (int i = 0; i < MEMBERS; i++)
        ch->members[i] = (rn_member){.kind = kinds[i],
                                     .input_count = 1,
                                     .output_count = 1,
                                     .bytes = (size_t)ch->c.operands[i > 0].count * sizeof(float),
                                     .producers = &producers[i],
                                     .readers = 1};
    ch->members[1].desc = &ch->c.desc;
    ch->members[1].kernel = ch->kernel;
    ch->group = (rn_group){RN_GROUP_SEQUENCE, ch->members, MEMBERS};
    ch->sequence = NULL;
}

/* Its kernel adds 1. */
static void chain_of_map(chain *ch, int64_t count) {
    case_map(&ch->c, RN_F32, RN_EW_ADD, (rn_scalar){.f = 1}, count);
    chain_describe(ch);
}

static rn_kernel *sequence_of(const chain *ch) {
    rn_kernel *sequence;
    assert_ok(r.gpu->vtable->prepare_group(r.gpu, &ch->group, NULL, &sequence));
    return sequence;
}

static void chain_release(chain *ch) {
    if (ch->sequence)
        ch->sequence->destroy(ch->sequence);
    ch->kernel->destroy(ch->kernel);
    rn_device_free(r.gpu, ch->memory, MEMORY_BYTES);
    case_release(&ch->c);
}

static rn_stream *new_stream(void) {
    rn_stream *stream;
    assert_ok(r.gpu->vtable->stream_create(r.gpu, &stream));
    return stream;
}

static void finish(rn_stream *stream) {
    const rn_kernel *culprit = NULL;
    assert_ok(r.gpu->vtable->wait(stream, &culprit));
}

/* `shift` moves the buffers on the GPU by that many bytes. */
static void launch(const chain *ch, const rn_kernel *sequence, rn_stream *stream, size_t shift,
                   float *in, float *out) {
    char *x = ch->memory + shift, *y = x + SLOT, *scratch = ch->memory + 3 * SLOT;
    void *operands[] = {in, x, NULL, x, y, scratch, y, out, NULL};
    assert_ok(sequence->launch(sequence, stream, operands, NULL));
}

/* Runs a chain of a map on new numbers, checks its answer, and returns what that run cost. */
static doubles_counts run_map(const chain *ch, const rn_kernel *sequence, rn_stream *stream,
                              size_t shift) {
    static float in[MAX_ELEMENTS], out[MAX_ELEMENTS];
    static int runs;
    int64_t count = ch->c.operands[0].count;
    runs++;
    for (int64_t i = 0; i < count; i++)
        in[i] = (float)(runs + i);
    doubles_reset_counts();
    launch(ch, sequence, stream, shift, in, out);
    finish(stream);
    for (int64_t i = 0; i < count; i++)
        require(out[i] == in[i] + 1);
    return doubles_count();
}

static void close_all(chain *ch, rn_stream *stream) {
    if (stream)
        r.gpu->vtable->stream_destroy(stream);
    chain_release(ch);
    rig_close(&r);
    assert_int_equal(doubles_count().live_objects, 0);
}

static void open_rig(void) {
    rig_init(&r, use_doubles("13"));
    r.config.gpu_replay = true;
    rig_open(&r);
}

/* ---- Choosing ---- */

static void assert_chooses(const chain *ch, int first, int second, int third) {
    int last[MEMBERS] = {RN_NO_MEMBER, RN_NO_MEMBER, RN_NO_MEMBER};
    assert_ok(r.gpu->vtable->choose_groups(r.gpu, &ch->group, last));
    assert_memory_equal(last, ((int[]){first, second, third}), sizeof last);
}

static void very_large_copies_stay_outside(void **state) {
    chain ch;
    open_rig();
    chain_of_map(&ch, 4);
    assert_chooses(&ch, 2, 2, 2);
    ch.members[0].bytes = 17 << 20;
    assert_chooses(&ch, RN_NO_MEMBER, 2, 2);
    ch.members[2].bytes = 17 << 20;
    assert_chooses(&ch, RN_NO_MEMBER, 1, RN_NO_MEMBER);
    ch.group.kind = RN_GROUP_FUSED;
    assert_chooses(&ch, RN_NO_MEMBER, RN_NO_MEMBER, RN_NO_MEMBER);
    close_all(&ch, NULL);
}

/* ---- Zero-copy ---- */

static int64_t steady_nodes(int64_t count, int upload_readers, int kernel_readers) {
    chain ch;
    open_rig();
    chain_of_map(&ch, count);
    ch.members[0].readers = upload_readers;
    ch.members[1].readers = kernel_readers;
    ch.sequence = sequence_of(&ch);
    rn_stream *stream = new_stream();
    assert_int_equal(run_map(&ch, ch.sequence, stream, 0).captures, 0);
    require(run_map(&ch, ch.sequence, stream, 0).captures > 0);
    doubles_counts counts = run_map(&ch, ch.sequence, stream, 0);
    assert_int_equal(counts.graph_launches, 1);
    close_all(&ch, stream);
    return counts.replayed_nodes;
}

static void only_small_buffers_with_no_outside_reader_are_zero_copy(void **state) {
    assert_int_equal(steady_nodes(4096, 1, 1), 1);
    assert_int_equal(steady_nodes(4097, 1, 1), 3);
    assert_int_equal(steady_nodes(8, 2, 1), 2);
    assert_int_equal(steady_nodes(8, 1, 2), 2);
}

static void two_launches_before_a_wait_keep_their_own_numbers(void **state) {
    chain ch;
    open_rig();
    chain_of_map(&ch, 1);
    ch.sequence = sequence_of(&ch);
    rn_stream *stream = new_stream();
    for (int round = 0; round < 3; round++) {
        float in[] = {(float)round, 10, 20}, out[3] = {0};
        for (int i = 0; i < 3; i++)
            launch(&ch, ch.sequence, stream, 0, &in[i], &out[i]);
        finish(stream);
        require(out[0] == (float)round + 1 && out[1] == 11 && out[2] == 21);
    }
    close_all(&ch, stream);
}

/* ---- New addresses ---- */

static void a_third_set_of_addresses_is_an_update(void **state) {
    chain ch;
    open_rig();
    chain_of_map(&ch, 5000);
    ch.sequence = sequence_of(&ch);
    rn_stream *stream = new_stream();
    for (int run = 0; run < 2; run++)
        run_map(&ch, ch.sequence, stream, 0);
    assert_int_equal(run_map(&ch, ch.sequence, stream, 256).instantiations, 1);
    assert_int_equal(run_map(&ch, ch.sequence, stream, 0).captures, 0);
    doubles_counts counts = run_map(&ch, ch.sequence, stream, 512);
    require(counts.graph_updates == 1 && counts.instantiations == 0);
    /* The update took the less recently used graph. */
    assert_int_equal(run_map(&ch, ch.sequence, stream, 0).captures, 0);

    doubles_set("FAIL", "cuGraphExecUpdate");
    counts = run_map(&ch, ch.sequence, stream, 768);
    require(counts.failures == 1 && counts.instantiations == 1 && counts.graph_launches == 1);
    assert_int_equal(counts.live_graphs, 2);
    close_all(&ch, stream);
}

/* Misaligned operands of a pool add copy nodes, and need memory that no earlier launch made. */
static void a_changed_alignment_is_a_new_instantiation(void **state) {
    static const size_t shifts[] = {0, 0, 256, 4, 4, 0, 8};
    float wanted[2 * 3 * 3 * 4];
    chain ch;
    open_rig();
    case_image(&ch.c, RN_POOL, RN_F32);
    chain_describe(&ch);
    ch.sequence = sequence_of(&ch);
    rn_stream *stream = new_stream();
    for (size_t run = 0; run < RN_COUNT(shifts); run++) {
        float got[RN_COUNT(wanted)] = {0};
        doubles_reset_counts();
        launch(&ch, ch.sequence, stream, shifts[run], ch.c.inputs[0], run ? got : wanted);
        finish(stream);
        doubles_counts counts = doubles_count();
        if (run)
            assert_memory_equal(got, wanted, sizeof wanted);
        if (run > 1)
            require(counts.graph_launches == 1 && counts.spoiled_captures == 0);
        if (run == 3)
            require(counts.instantiations == 1 && counts.graph_updates == 0);
    }
    close_all(&ch, stream);
}

/* ---- Lifetime and bounds ---- */

static void either_owner_frees_the_graphs(void **state) {
    chain ch;
    open_rig();
    chain_of_map(&ch, 4);
    ch.sequence = sequence_of(&ch);
    rn_stream *streams[] = {new_stream(), new_stream()};
    for (int run = 0; run < 4; run++)
        run_map(&ch, ch.sequence, streams[run % 2], 0);
    assert_int_equal(doubles_count().live_graphs, 2);
    r.gpu->vtable->stream_destroy(streams[0]);
    assert_int_equal(doubles_count().live_graphs, 1);
    ch.sequence->destroy(ch.sequence);
    ch.sequence = NULL;
    assert_int_equal(doubles_count().live_graphs, 0);
    close_all(&ch, streams[1]);
}

static void a_full_cache_evicts_only_what_is_idle(void **state) {
    enum { BOUND = 128, SEQUENCES = BOUND + 20 };
    rn_kernel *sequences[SEQUENCES];
    chain ch;
    open_rig();
    chain_of_map(&ch, 4);
    rn_stream *stream = new_stream();
    for (int i = 0; i < SEQUENCES; i++)
        sequences[i] = sequence_of(&ch);
    /* A cycle through more than fit replays as many as do, and does not thrash. */
    for (int round = 0; round < 5; round++) {
        int64_t replays = 0, captures = 0;
        for (int i = 0; i < SEQUENCES; i++) {
            doubles_counts counts = run_map(&ch, sequences[i], stream, 0);
            replays += counts.graph_launches;
            captures += counts.captures;
            require(counts.live_graphs <= BOUND);
        }
        require(round < 2 || (replays == BOUND && captures == 0));
    }
    /* One that is run again and again takes the place of an idle one. */
    doubles_counts counts = {0};
    for (int run = 0; run < 10; run++)
        counts = run_map(&ch, sequences[SEQUENCES - 1], stream, 0);
    require(counts.graph_launches == 1 && counts.live_graphs == BOUND);
    for (int i = 0; i < SEQUENCES; i++)
        sequences[i]->destroy(sequences[i]);
    close_all(&ch, stream);
}

/* ---- The capture lock ---- */

enum { DISTURBANCES = 300 };

typedef struct disturber {
    rn_kernel *product;
    char *memory; /* its operands */
    atomic_int rounds, failures;
} disturber;

/* Destroying a stream that has run a product destroys a cuBLAS handle. */
static void *destroy_handles(void *argument) {
    disturber *d = argument;
    for (; d->rounds < DISTURBANCES; d->rounds++) {
        rn_stream *stream = NULL;
        void *operands[] = {d->memory, d->memory, d->memory + SLOT};
        d->failures += r.gpu->vtable->stream_create(r.gpu, &stream) != RN_OK ||
                       d->product->launch(d->product, stream, operands, NULL) != RN_OK;
        r.gpu->vtable->stream_destroy(stream);
    }
    return NULL;
}

static void another_threads_calls_spoil_no_capture(void **state) {
    static float in[5000], out[5000];
    chain ch;
    kernel_case product;
    disturber d = {0};
    pthread_t thread;
    open_rig();
    chain_of_map(&ch, RN_COUNT(in));
    ch.sequence = sequence_of(&ch);
    rn_stream *stream = new_stream();
    case_matmul(&product, RN_F32, 2, 2, 2);
    assert_ok(r.gpu->vtable->prepare(r.gpu, &product.desc, NULL, &d.product));
    assert_ok(rn_device_alloc(r.gpu, MEMORY_BYTES, (void **)&d.memory));
    assert_ok(r.gpu->vtable->upload(stream, d.memory, in, sizeof in));
    finish(stream);

    /* With three sets of addresses, every launch is a capture. */
    require(pthread_create(&thread, NULL, destroy_handles, &d) == 0);
    for (size_t run = 0; run < DISTURBANCES || d.rounds < DISTURBANCES; run++) {
        launch(&ch, ch.sequence, stream, run % 3 * 256, in, out);
        finish(stream);
    }
    pthread_join(thread, NULL);
    assert_int_equal(d.failures + doubles_count().spoiled_captures, 0);
    require(doubles_count().captures >= DISTURBANCES - 1);
    d.product->destroy(d.product);
    rn_device_free(r.gpu, d.memory, MEMORY_BYTES);
    case_release(&product);
    close_all(&ch, stream);
}

/* ---- The known-answer checks ---- */

static void a_wrong_replay_is_turned_off(void **state) {
    float in = 1, out = 0;
    chain ch;
    open_rig();
    chain_of_map(&ch, 1);
    ch.sequence = sequence_of(&ch);
    rn_stream *stream = new_stream();
    run_map(&ch, ch.sequence, stream, 0);
    doubles_set("WRONG", *state);
    launch(&ch, ch.sequence, stream, 0, &in, &out);
    finish(stream);
    doubles_set("WRONG", NULL);
    bool is_copy_wrong = strcmp(*state, "cuda") == 0;
    assert_contains(r.log, is_copy_wrong
                               ? "warning: Replay as a CUDA graph is turned off"
                               : "warning: Zero-copy access to pinned memory is turned off");
    assert_contains(r.log, "it gave a wrong answer");
    assert_int_equal(run_map(&ch, ch.sequence, stream, 0).replayed_nodes, is_copy_wrong ? 0 : 3);
    close_all(&ch, stream);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(very_large_copies_stay_outside),
        cmocka_unit_test(only_small_buffers_with_no_outside_reader_are_zero_copy),
        cmocka_unit_test(two_launches_before_a_wait_keep_their_own_numbers),
        cmocka_unit_test(a_third_set_of_addresses_is_an_update),
        cmocka_unit_test(a_changed_alignment_is_a_new_instantiation),
        cmocka_unit_test(either_owner_frees_the_graphs),
        cmocka_unit_test(a_full_cache_evicts_only_what_is_idle),
        cmocka_unit_test(another_threads_calls_spoil_no_capture),
        cmocka_unit_test_prestate(a_wrong_replay_is_turned_off, "cuda"),
        cmocka_unit_test_prestate(a_wrong_replay_is_turned_off, "nvrtc"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
