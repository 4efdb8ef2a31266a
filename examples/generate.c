/* Continues a text with a language model, by greedy decoding. It reads and prints token numbers:
 *
 *     generate examples/smollm2.rnl $PWD/model.safetensors 20  504 3575 282 4649 314
 *
 * The model keeps the keys and values of earlier tokens in variables. So the first run is fed the
 * whole prompt, and each later one only the token that the last has chosen. */
#include <runnel.h>
#include <stdio.h>
#include <stdlib.h>

enum { MODEL = 1, WEIGHTS, COUNT, PROMPT };

static rn_status generate(rn_session *session, const rn_tensor *prompt, long count) {
    int32_t position = 0;
    rn_tensor *start = NULL;
    rn_status status = rn_tensor_wrap(RN_I32, 0, NULL, &position, &start);
    rn_feed feeds[] = {{"tokens", prompt}, {"start", start}};
    rn_fetch next = {"next", NULL};
    for (long i = 0; !status && i < count; i++) {
        status = rn_session_run(session, feeds, 2, &next, 1);
        if (status)
            break;
        printf("%d\n", *(const int32_t *)rn_tensor_data(next.tensor));
        position += (int32_t)rn_tensor_count(feeds[0].tensor);
        feeds[0].tensor = next.tensor;
    }
    rn_tensor_free(next.tensor);
    rn_tensor_free(start);
    return status;
}

int main(int argc, char **argv) {
    if (argc <= PROMPT) {
        fprintf(stderr, "usage: generate MODEL.rnl WEIGHTS.safetensors COUNT TOKEN...\n");
        return 2;
    }
    char define[4096];
    snprintf(define, sizeof define, "file=%s", argv[WEIGHTS]);
    rn_graph *graph = NULL;
    rn_session *session = NULL;
    rn_tensor *prompt = NULL;
    int failed = rn_graph_load_with(argv[MODEL], &(rn_setting){"define", define}, 1, &graph) ||
                 rn_session_create(graph, NULL, &session) ||
                 rn_tensor_create(RN_I32, 1, (int64_t[]){argc - PROMPT}, &prompt);
    int32_t *tokens = rn_tensor_data(prompt);
    for (int i = PROMPT; !failed && i < argc; i++)
        tokens[i - PROMPT] = (int32_t)strtol(argv[i], NULL, 10);
    failed = failed || generate(session, prompt, strtol(argv[COUNT], NULL, 10));
    if (failed)
        fprintf(stderr, "%s\n", rn_error_message());
    rn_tensor_free(prompt);
    rn_session_free(session);
    rn_graph_free(graph);
    return failed;
}
