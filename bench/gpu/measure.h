/* The parts of gpu_measure. Each command prints "key value" lines, or exits at its first error. */
#ifndef BENCH_GPU_MEASURE_H
#define BENCH_GPU_MEASURE_H

#include <runnel.h>

_Noreturn void die(const char *format, ...);
/* Dies with runnel's message unless the call succeeded. */
void must(rn_status status);
/* Takes the graph. Nothing that asks for the GPU may fall back, and TF32 is off. */
rn_session *strict_session(rn_graph *graph);
/* The same with gpu_replay=false. */
rn_session *unreplayed_session(rn_graph *graph);
/* Takes the graph, and runs all of it on the CPU. */
rn_session *cpu_session(rn_graph *graph);
/* Advances the seed. */
uint8_t random_byte(uint64_t *seed);
/* A batch for the clothing classifier. */
rn_tensor *random_images(int batch);

/* Work that is finished when `run` returns. */
typedef struct contender {
    void (*run)(void *context);
    void *context;
    double median_seconds;
} contender;

/* Warms them up, then times them in turns for about that long, so that all meet the same clocks. */
void race(contender *contenders, int count, double seconds);

void measure_matmul(int size, double seconds);
/* Saves the images and the logits as safetensors, for a peer to run and check. */
void measure_cnn(const char *model, int batch, double seconds, const char *save_path);
/* Also dies unless the first steps give the CPU's losses, and the same bits in two sessions. */
void measure_training(const char *model, int batch, double seconds);

/* Times any model with and without replay, and dies unless the two give the same bits. */
void measure_replay(const char *model, int batch, double seconds);

/* cuBLAS itself, from the files that the session opened, on GPU 0. */
typedef struct direct_cublas direct_cublas;
direct_cublas *direct_cublas_open(rn_session *session);
/* Row-major c = a b for square f32 matrices in GPU memory, and a wait for it. */
void direct_cublas_multiply(direct_cublas *cublas, int size, const void *a, const void *b, void *c);
void direct_cublas_close(direct_cublas *cublas);

#endif
