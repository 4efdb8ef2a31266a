/* A square f32 product through rn_session_run and through cuBLAS, on tensors that stay on the GPU.
 */
#include <math.h>
#include <stdio.h>

#include "bench/gpu/measure.h"

typedef struct product {
    int size;
    rn_session *session;
    direct_cublas *cublas;
    rn_feed feeds[2];
    rn_fetch ours;
    rn_tensor *theirs;
} product;

static void run_runnel(void *context) {
    product *p = context;
    must(rn_session_run(p->session, p->feeds, 2, &p->ours, 1));
}

static void run_cublas(void *context) {
    const product *p = context;
    direct_cublas_multiply(p->cublas, p->size, rn_tensor_data(p->feeds[0].tensor),
                           rn_tensor_data(p->feeds[1].tensor), rn_tensor_data(p->theirs));
}

static rn_tensor *random_matrix(int size, uint64_t seed) {
    rn_tensor *matrix;
    must(rn_tensor_create(RN_F32, 2, (int64_t[]){size, size}, &matrix));
    float *values = rn_tensor_data(matrix);
    for (size_t i = 0; i < rn_tensor_count(matrix); i++)
        values[i] = (float)random_byte(&seed) / 127.5F - 1;
    return matrix;
}

static rn_tensor *on_gpu(const product *p, const rn_tensor *values) {
    rn_tensor *tensor;
    must(rn_tensor_create_on(p->session, "/GPU:0", RN_F32, 2, (int64_t[]){p->size, p->size},
                             &tensor));
    if (values)
        must(rn_tensor_copy(tensor, values));
    return tensor;
}

/* Checks a cell in each row against f64 on the host, closely enough to notice TF32. */
static void check_product(const char *who, const rn_tensor *left, const rn_tensor *right,
                          const rn_tensor *result) {
    size_t size = (size_t)rn_tensor_dims(left)[0];
    rn_tensor *copy;
    must(rn_tensor_create(RN_F32, 2, rn_tensor_dims(left), &copy));
    must(rn_tensor_copy(copy, result));
    const float *a = rn_tensor_data(left), *b = rn_tensor_data(right), *c = rn_tensor_data(copy);
    for (size_t row = 0; row < size; row++) {
        size_t column = (row * 31 + 7) % size;
        double wanted = 0, got = c[row * size + column];
        for (size_t i = 0; i < size; i++)
            wanted += (double)a[row * size + i] * b[i * size + column];
        if (!(fabs(got - wanted) <= 3e-5 * sqrt((double)size)))
            die("%s gives %.9g for %.9g at [%zu, %zu]", who, got, wanted, row, column);
    }
    rn_tensor_free(copy);
}

void measure_matmul(int size, double seconds) {
    rn_graph *graph;
    must(rn_graph_parse("input a: f32[n, n]\ninput b: f32[n, n]\n"
                        "with device('/GPU:0') { c = a @ b }",
                        &graph));
    product p = {.size = size, .session = strict_session(graph)};
    rn_tensor *a = random_matrix(size, 1), *b = random_matrix(size, 2);
    rn_tensor *tensors[] = {on_gpu(&p, a), on_gpu(&p, b), on_gpu(&p, NULL), on_gpu(&p, NULL), a, b};
    p.feeds[0] = (rn_feed){"a", tensors[0]};
    p.feeds[1] = (rn_feed){"b", tensors[1]};
    p.ours = (rn_fetch){"c", tensors[2]};
    p.theirs = tensors[3];
    p.cublas = direct_cublas_open(p.session);

    contender both[] = {{run_runnel, &p, 0}, {run_cublas, &p, 0}};
    race(both, 2, seconds);
    check_product("runnel", a, b, p.ours.tensor);
    check_product("cuBLAS", a, b, p.theirs);
    printf("runnel %.9f\npeer %.9f\npeer_name direct cuBLAS\n", both[0].median_seconds,
           both[1].median_seconds);

    direct_cublas_close(p.cublas);
    for (size_t i = 0; i < sizeof tensors / sizeof *tensors; i++)
        rn_tensor_free(tensors[i]);
    rn_session_free(p.session);
}
