/* Fits a line to four points by gradient descent. */
#include <runnel.h>
#include <stdio.h>

int main(void) {
    const char *source = "x = [0.0, 1, 2, 3]; y = [-1.0, 1, 3, 5]\n"
                         "var slope = 0.0; var intercept = 0.0\n"
                         "loss = reduce_mean((slope * x + intercept - y) ** 2)\n"
                         "step = sgd(loss, learning_rate=0.05, momentum=0.9)\n";
    rn_graph *graph = NULL;
    rn_session *session = NULL;
    rn_fetch fetches[] = {{"slope", NULL}, {"intercept", NULL}, {"step", NULL}};

    rn_status status = rn_graph_parse(source, &graph);
    if (!status)
        status = rn_session_create(graph, NULL, &session);
    for (int i = 0; !status && i < 300; i++)
        status = rn_session_run(session, NULL, 0, fetches, 3);
    if (status)
        fprintf(stderr, "%s\n", rn_error_message());
    else
        printf("y = %.3f x %+.3f\n", *(float *)rn_tensor_data(fetches[0].tensor),
               *(float *)rn_tensor_data(fetches[1].tensor));

    for (int i = 0; i < 3; i++)
        rn_tensor_free(fetches[i].tensor);
    rn_session_free(session);
    rn_graph_free(graph);
    return status != RN_OK;
}
