/* compare_logits LOGITS.npy LABELS.idx, or MODEL PICTURES.idx LABELS.idx to compute the logits
 * through rn_session_run: prints how many of the 10,000 are right, if they are TensorFlow's.
 * LOGITS may be those of the first pictures alone. */
#include <math.h>
#include <stdio.h>

#include "tests/support/check.h"

enum { COUNT = 10000, KINDS = 10, SIDE = 28 };

static void read_idx_data(const char *path, long header_size, void *data, size_t size) {
    FILE *file = fopen(path, "rb");
    require(file && fseek(file, header_size, SEEK_SET) == 0 && fread(data, 1, size, file) == size);
    fclose(file);
}

static rn_tensor *compute(const char *model, const char *pictures) {
    rn_graph *graph;
    rn_session *session;
    rn_tensor *images;
    rn_fetch logits = {"logits", NULL};
    assert_ok(rn_tensor_create(RN_U8, 3, ((int64_t[]){COUNT, SIDE, SIDE}), &images));
    read_idx_data(pictures, 16, rn_tensor_data(images), rn_tensor_count(images));
    assert_ok(rn_graph_load(model, &graph));
    assert_ok(rn_session_create(graph, NULL, &session));
    assert_ok(rn_session_run(session, &((rn_feed){"images", images}), 1, &logits, 1));
    rn_tensor_free(images);
    rn_session_free(session);
    rn_graph_free(graph);
    return logits.tensor;
}

static int count_correct(const float *logits, const uint8_t *labels, int count) {
    int correct = 0;
    for (int row = 0; row < count; row++, logits += KINDS) {
        int best = 0;
        for (int kind = 1; kind < KINDS; kind++)
            if (logits[kind] > logits[best])
                best = kind;
        correct += best == labels[row];
    }
    return correct;
}

int main(int argc, char **argv) {
    static uint8_t labels[COUNT];
    rn_tensor *ours, *theirs;
    require(argc == 3 || argc == 4);
    if (argc == 4)
        ours = compute(argv[1], argv[2]);
    else
        assert_ok(rn_tensor_load(argv[1], NULL, &ours));
    assert_ok(
        rn_tensor_load(RUNNEL_SOURCE_DIR "/tests/examples/tensorflow_logits.npy", NULL, &theirs));
    require(rn_tensor_dtype(ours) == RN_F32 && rn_tensor_rank(ours) == 2);
    int count = (int)rn_tensor_dims(ours)[0];
    require(count > 0 && count <= COUNT && rn_tensor_dims(ours)[1] == KINDS);
    read_idx_data(argv[argc - 1], 8, labels, (size_t)count);

    const float *got = rn_tensor_data(ours), *wanted = rn_tensor_data(theirs);
    float largest = 0, worst = 0;
    for (int i = 0; i < count * KINDS; i++) {
        largest = fmaxf(largest, fabsf(wanted[i]));
        worst = isnan(got[i]) ? INFINITY : fmaxf(worst, fabsf(got[i] - wanted[i]));
    }
    fprintf(stderr, "the worst error is %.2g of the largest logit\n", worst / largest);
    printf("%d correct\n", count_correct(got, labels, count));
    rn_tensor_free(ours);
    rn_tensor_free(theirs);
    return worst <= 1e-4F * largest ? 0 : 1;
}
