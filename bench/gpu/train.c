/* Training steps on the GPU: they must follow the CPU's, and be the same every time. */
#include <math.h>
#include <stdio.h>

#include "bench/gpu/measure.h"

enum { CHECKED_STEPS = 3, CLASSES = 10 };

typedef struct training {
    rn_session *session;
    rn_feed feeds[2];
    rn_fetch fetches[2];
    float losses[CHECKED_STEPS];
} training;

static void run_step(void *context) {
    training *work = context;
    must(rn_session_run(work->session, work->feeds, 2, work->fetches, 2));
}

static training first_steps(const char *model, rn_session *(*open)(rn_graph *),
                            const rn_tensor *images, const rn_tensor *labels) {
    rn_graph *graph;
    must(rn_graph_load(model, &graph));
    training work = {open(graph),
                     {{"images", images}, {"labels", labels}},
                     {{"loss", NULL}, {"step", NULL}},
                     {0}};
    for (int i = 0; i < CHECKED_STEPS; i++) {
        run_step(&work);
        work.losses[i] = *(const float *)rn_tensor_data(work.fetches[0].tensor);
    }
    return work;
}

static void release(training *work) {
    for (int i = 0; i < 2; i++)
        rn_tensor_free(work->fetches[i].tensor);
    rn_session_free(work->session);
}

void measure_training(const char *model, int batch, double seconds) {
    rn_tensor *images = random_images(batch), *labels;
    must(rn_tensor_create(RN_I32, 1, (int64_t[]){batch}, &labels));
    for (int i = 0; i < batch; i++)
        ((int32_t *)rn_tensor_data(labels))[i] = i % CLASSES;

    training cpu = first_steps(model, cpu_session, images, labels);
    training gpu = first_steps(model, strict_session, images, labels);
    training again = first_steps(model, strict_session, images, labels);
    for (int i = 0; i < CHECKED_STEPS; i++) {
        double got = gpu.losses[i], wanted = cpu.losses[i], second = again.losses[i];
        if (!(fabs(got - wanted) <= 1e-3 * wanted))
            die("the loss of step %d is %.9g, and on the CPU %.9g", i + 1, got, wanted);
        if (got != second)
            die("the loss of step %d is %.9g, and then %.9g", i + 1, got, second);
    }
    release(&cpu);
    release(&again);

    contender alone = {run_step, &gpu, 0};
    race(&alone, 1, seconds);
    printf("runnel %.9f\n", alone.median_seconds);
    release(&gpu);
    rn_tensor_free(images);
    rn_tensor_free(labels);
}
