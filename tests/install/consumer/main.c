/* A user's program: it prints the library's version and one computed number. */
#include <stdio.h>

#include <runnel.h>

int main(void) {
    rn_graph *graph = NULL;
    rn_session *session = NULL;
    rn_fetch y = {"y", NULL};
    int failed = rn_graph_parse("y = [[1.0, 2.0]] @ [[3.0], [4.0]]", &graph) ||
                 rn_session_create(graph, NULL, &session) ||
                 rn_session_run(session, NULL, 0, &y, 1);
    if (failed)
        puts(rn_error_message());
    else
        printf("%s %g\n", rn_version(), *(float *)rn_tensor_data(y.tensor));
    rn_tensor_free(y.tensor);
    rn_session_free(session);
    rn_graph_free(graph);
    return failed;
}
