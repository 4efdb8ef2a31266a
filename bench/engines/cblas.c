/* The product of the two feeds, by one call to the system's OpenBLAS. It reads no model. */
#include <stdlib.h>

#include <cblas.h>

#include "bench/engines/engine.h"

static const float *left, *right;
static float *product;
static size_t dtype;
static int rows, inner, columns;

static size_t product_bytes(void) {
    return (size_t)rows * (size_t)columns * sizeof *product;
}

void engine_open(const job *work) {
    const feed *a = &work->feeds[0], *b = &work->feeds[1];
    if (work->feed_count != 2 || a->rank != 2 || b->rank != 2 || a->dims[1] != b->dims[0])
        fail("the feeds are not two matrices that can be multiplied");
    left = a->data;
    right = b->data;
    dtype = a->dtype;
    rows = (int)a->dims[0];
    inner = (int)a->dims[1];
    columns = (int)b->dims[1];
    product = malloc(product_bytes());
    if (!product)
        fail("out of memory");
    openblas_set_num_threads(work->threads);
}

void engine_run(void) {
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, rows, columns, inner, 1, left, inner,
                right, columns, 0, product, columns);
}

answer engine_answer(size_t index) {
    (void)index;
    return (answer){dtype, product, product_bytes()};
}

const char *engine_version(void) {
    return openblas_get_config();
}
