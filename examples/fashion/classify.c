/* Classifies Fashion-MNIST pictures from IDX files, and draws them if they are few. */
#include <runnel.h>
#include <stdio.h>
#include <string.h>

enum { SIDE = 28, BATCH = 250, KINDS = 10, MOST_DRAWN = 12, ACROSS = 2, GAP = 8 };

static const char *const kinds[KINDS] = {"T-shirt", "trousers", "pullover", "dress", "coat",
                                         "sandal",  "shirt",    "sneaker",  "bag",   "ankle boot"};

typedef struct batch {
    uint8_t pixels[BATCH][SIDE][SIDE], labels[BATCH];
    size_t count;
} batch;

static const char *kind(int64_t label) {
    return label >= 0 && label < KINDS ? kinds[label] : "?";
}

static int fail(const char *message) {
    fprintf(stderr, "classify: %s\n", message);
    return 1;
}

/* Reads the header of an IDX file of bytes, whose sizes after the first must be SIDE. */
static FILE *open_idx(const char *path, size_t rank, size_t *count) {
    const uint8_t wanted[16] = {0, 0, 8, (uint8_t)rank, [11] = SIDE, [15] = SIDE};
    uint8_t header[16];
    FILE *file = fopen(path, "rb");
    if (!file) {
        perror(path);
        return NULL;
    }
    if (fread(header, 4, 1 + rank, file) == 1 + rank && memcmp(header, wanted, 4) == 0 &&
        memcmp(header + 8, wanted + 8, 4 * (rank - 1)) == 0) {
        *count = 0;
        for (int i = 4; i < 8; i++)
            *count = *count << 8 | header[i];
        return file;
    }
    fprintf(stderr, "%s: not an IDX file of %s (unpack a .gz file first)\n", path,
            rank == 1 ? "labels" : "28x28 pictures");
    fclose(file);
    return NULL;
}

/* A character is about twice as tall as it is wide, so each stands for two rows. */
static void draw_line(const uint8_t *upper, const uint8_t *lower) {
    for (int x = 0; x < SIDE; x++)
        putchar(" .:-=+*#%@"[(upper[x] + lower[x]) / 52]);
    printf("%*s", GAP, "");
}

static void draw(const batch *b, const int64_t *guesses, size_t first, size_t end) {
    putchar('\n');
    for (int y = 0; y < SIDE; y += 2) {
        for (size_t i = first; i < end; i++)
            draw_line(b->pixels[i][y], b->pixels[i][y + 1]);
        putchar('\n');
    }
    for (size_t i = first; i < end; i++) {
        char caption[SIDE + GAP];
        snprintf(caption, sizeof caption, "%s (labelled %s)", kind(guesses[i]), kind(b->labels[i]));
        printf("%-*s", SIDE + GAP, caption);
    }
    putchar('\n');
}

static rn_status guess(rn_session *session, batch *b, rn_fetch *label) {
    rn_tensor *images;
    rn_status status =
        rn_tensor_wrap(RN_U8, 3, (int64_t[]){(int64_t)b->count, SIDE, SIDE}, b->pixels, &images);
    if (!status)
        status = rn_session_run(session, &(rn_feed){"images", images}, 1, label, 1);
    rn_tensor_free(images);
    return status;
}

static int score(rn_session *session, rn_fetch *label, FILE *pictures, FILE *labels, size_t total) {
    static batch b;
    size_t correct = 0;
    for (size_t done = 0; done < total; done += b.count) {
        b.count = total - done < BATCH ? total - done : BATCH;
        if (fread(b.pixels, sizeof b.pixels[0], b.count, pictures) != b.count ||
            fread(b.labels, 1, b.count, labels) != b.count)
            return fail("an IDX file is cut short");
        if (guess(session, &b, label))
            return fail(rn_error_message());
        const int64_t *guesses = rn_tensor_data(label->tensor);
        for (size_t i = 0; i < b.count; i++)
            correct += guesses[i] == b.labels[i];
        for (size_t i = 0; total <= MOST_DRAWN && i < total; i += ACROSS)
            draw(&b, guesses, i, i + ACROSS < total ? i + ACROSS : total);
    }
    printf("\n%zu of %zu correct\n", correct, total);
    return 0;
}

static int classify(const char *model, FILE *pictures, FILE *labels, size_t total) {
    rn_graph *graph = NULL;
    rn_session *session = NULL;
    rn_fetch label = {"label", NULL}; /* its tensor is made by the first run, and then reused */
    int failed = rn_graph_load(model, &graph) || rn_session_create(graph, NULL, &session)
                     ? fail(rn_error_message())
                     : score(session, &label, pictures, labels, total);
    rn_tensor_free(label.tensor);
    rn_session_free(session);
    rn_graph_free(graph);
    return failed;
}

int main(int argc, char **argv) {
    if (argc != 1 && argc != 4)
        return fail("usage: classify [MODEL PICTURES LABELS]");
    size_t total = 0, label_count = 0;
    FILE *pictures = open_idx(argc > 1 ? argv[2] : "examples/fashion/pictures.idx", 3, &total);
    FILE *labels = open_idx(argc > 1 ? argv[3] : "examples/fashion/labels.idx", 1, &label_count);
    int failed = !pictures || !labels;
    if (!failed && total != label_count)
        failed = fail("there must be one label for each picture");
    if (!failed)
        failed =
            classify(argc > 1 ? argv[1] : "examples/fashion/model.rnl", pictures, labels, total);
    if (pictures)
        fclose(pictures);
    if (labels)
        fclose(labels);
    return failed;
}
