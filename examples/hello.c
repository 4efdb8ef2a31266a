/* Runs a graph that asks for a GPU, on the CPU if there is none. */
#include <runnel.h>
#include <stdio.h>

int main(void) {
    const char *source = "input x: f32[n, 2]\n"
                         "with device('/GPU:0') { y = relu(x @ [[1, -1], [2, 0.5]]) }";
    rn_graph *graph = NULL;
    rn_session *session = NULL;
    rn_tensor *x = NULL;
    rn_fetch y = {"y", NULL};
    int failed = rn_graph_parse(source, &graph) || rn_session_create(graph, NULL, &session) ||
                 rn_tensor_wrap(RN_F32, 2, (int64_t[]){2, 2}, (float[]){1, 2, 3, 4}, &x) ||
                 rn_session_run(session, &(rn_feed){"x", x}, 1, &y, 1);
    if (failed)
        fprintf(stderr, "%s\n", rn_error_message());
    const float *values = rn_tensor_data(y.tensor);
    for (size_t i = 0; i < rn_tensor_count(y.tensor); i++)
        printf("%g\n", values[i]);
    rn_tensor_free(y.tensor);
    rn_tensor_free(x);
    rn_session_free(session);
    rn_graph_free(graph);
    return failed;
}
