/* The clothing classifier on the GPU, from bytes on the host to logits on the host. */
#include <stdio.h>

#include "bench/gpu/measure.h"

typedef struct inference {
    rn_session *session;
    rn_feed images;
    rn_fetch logits;
} inference;

static void run_inference(void *context) {
    inference *work = context;
    must(rn_session_run(work->session, &work->images, 1, &work->logits, 1));
}

rn_tensor *random_images(int batch) {
    rn_tensor *images;
    must(rn_tensor_create(RN_U8, 3, (int64_t[]){batch, 28, 28}, &images));
    uint8_t *pixels = rn_tensor_data(images);
    uint64_t seed = 1;
    for (size_t i = 0; i < rn_tensor_count(images); i++)
        pixels[i] = random_byte(&seed);
    return images;
}

void measure_cnn(const char *model, int batch, double seconds, const char *save_path) {
    rn_graph *graph;
    must(rn_graph_load(model, &graph));
    rn_tensor *images = random_images(batch);
    inference work = {strict_session(graph), {"images", images}, {"logits", NULL}};
    contender alone = {run_inference, &work, 0};
    race(&alone, 1, seconds);
    printf("runnel %.9f\n", alone.median_seconds);
    must(rn_tensor_save_safetensors(save_path, (const char *[]){"images", "logits"},
                                    (const rn_tensor *[]){images, work.logits.tensor}, 2));
    rn_tensor_free(work.logits.tensor);
    rn_tensor_free(images);
    rn_session_free(work.session);
}
