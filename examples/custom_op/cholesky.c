/* Supplies TensorFlow's op Cholesky, which runnel lacks, and runs a model that needs it.
 * Usage: cholesky examples/custom_op/model.pbtxt */
#include <math.h>
#include <runnel.h>
#include <stdio.h>

/* The result's shape starts as the argument's, which is right, so this only checks it. */
static const char *check_square(void *context, const rn_tensor *const *arguments, int result,
                                int *rank, int64_t *dims) {
    (void)context;
    (void)arguments;
    (void)result;
    if (*rank < 2)
        return "it takes matrices";
    int64_t rows = dims[*rank - 2], columns = dims[*rank - 1];
    int is_known = rows != RN_UNKNOWN && columns != RN_UNKNOWN;
    return is_known && rows != columns ? "the matrices must be square" : NULL;
}

/* Finds the lower triangle l for which l @ l' is a, row by row. Gives 0 if there is none. */
static int factor(const float *a, float *l, size_t n) {
    for (size_t i = 0; i < n; i++) {
        for (size_t j = 0; j <= i; j++) {
            double rest = a[i * n + j];
            for (size_t k = 0; k < j; k++)
                rest -= (double)l[i * n + k] * l[j * n + k];
            if (i == j && !(rest > 0))
                return 0;
            l[j * n + i] = 0;
            l[i * n + j] = (float)(i == j ? sqrt(rest) : rest / l[j * n + j]);
        }
    }
    return 1;
}

static const char *cholesky(void *context, const rn_tensor *const *arguments,
                            rn_tensor *const *results) {
    (void)context;
    const float *a = rn_tensor_data(arguments[0]);
    float *l = rn_tensor_data(results[0]);
    size_t n = (size_t)rn_tensor_dims(results[0])[rn_tensor_rank(results[0]) - 1];
    for (size_t at = 0; at < rn_tensor_count(results[0]); at += n * n)
        if (!factor(a + at, l + at, n))
            return "the matrix is not positive definite";
    return NULL;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: %s MODEL\n", argv[0]);
        return 2;
    }
    rn_custom_ops *ops = NULL;
    rn_graph *graph = NULL;
    rn_session *session = NULL;
    rn_tensor *covariance = NULL, *noise = NULL;
    rn_fetch samples = {"samples", NULL};
    int failed =
        rn_custom_ops_create(&ops) ||
        rn_custom_ops_add(ops, "Cholesky(input: f32)", check_square, cholesky, NULL, NULL) ||
        rn_custom_ops_load(ops, argv[1], NULL, 0, &graph) ||
        rn_session_create(graph, NULL, &session) ||
        rn_tensor_parse("[[4, 2], [2, 10]]", RN_F32, &covariance) ||
        rn_tensor_parse("[[1], [-1]]", RN_F32, &noise) ||
        rn_session_run(session, (rn_feed[]){{"covariance", covariance}, {"noise", noise}}, 2,
                       &samples, 1);
    if (failed) {
        fprintf(stderr, "%s\n", rn_error_message());
    } else {
        const float *values = rn_tensor_data(samples.tensor);
        printf("samples: %g %g\n", values[0], values[1]);
    }
    rn_tensor_free(samples.tensor);
    rn_tensor_free(noise);
    rn_tensor_free(covariance);
    rn_session_free(session);
    rn_graph_free(graph);
    rn_custom_ops_free(ops);
    return failed;
}
