/* Classifies a JPEG photograph with an ImageNet model in ONNX, such as a ResNet from PyTorch. */
#include <runnel.h>
#include <stdio.h>

#include <jpeglib.h> /* which needs <stdio.h> first */

/* The middle square at 224 by 224, standardised and with its channels first. */
static const char preparation[] =
    "input photo: u8[height, width, 3]\n"
    "side = reduce_min(shape(photo)[:2])\n"
    "top, left = (shape(photo)[:2] - side) // 2\n"
    "square = cast(photo[none, top:top + side, left:left + side], f32) / 255\n"
    "small = resize(square, [224, 224], antialias=true)\n"
    "image = transpose((small - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225], [0, 3, 1, 2])";

/* If the file is not a JPEG, libjpeg says so and ends the program. */
static rn_status read_jpeg(FILE *file, rn_tensor **photo) {
    struct jpeg_error_mgr errors;
    struct jpeg_decompress_struct jpeg = {.err = jpeg_std_error(&errors)};
    jpeg_create_decompress(&jpeg);
    jpeg_stdio_src(&jpeg, file);
    jpeg_read_header(&jpeg, TRUE);
    jpeg.out_color_space = JCS_RGB;
    jpeg_start_decompress(&jpeg);
    int64_t dims[] = {jpeg.output_height, jpeg.output_width, 3};
    rn_status status = rn_tensor_create(RN_U8, 3, dims, photo);
    while (!status && jpeg.output_scanline < jpeg.output_height) {
        JSAMPROW row = (JSAMPROW)rn_tensor_data(*photo) + jpeg.output_scanline * dims[1] * 3;
        jpeg_read_scanlines(&jpeg, &row, 1);
    }
    jpeg_destroy_decompress(&jpeg);
    return status;
}

static rn_status run(const rn_graph *graph, rn_feed feed, rn_fetch *fetches, size_t count) {
    rn_session *session = NULL;
    rn_status status = rn_session_create(graph, NULL, &session);
    if (!status)
        status = rn_session_run(session, &feed, 1, fetches, count);
    rn_session_free(session);
    return status;
}

static rn_status classify(rn_graph *model, const rn_tensor *image, rn_fetch best[2]) {
    const rn_value *logits = rn_graph_at(model, RN_OUTPUTS, 0);
    const rn_value *chances = rn_graph_op(model, NULL, "softmax", &logits, 1, NULL);
    rn_graph_op(model, "best", "top_k", &chances, 1, "k=5");
    return run(model, (rn_feed){rn_value_name(rn_graph_at(model, RN_INPUTS, 0)), image}, best, 2);
}

/* `labels` has a line for each class, or is NULL. */
static void print_class(float chance, int32_t index, FILE *labels) {
    char line[256] = "\n";
    if (labels)
        rewind(labels);
    for (int32_t i = 0; labels && i <= index; i++)
        if (!fgets(line, sizeof line, labels))
            snprintf(line, sizeof line, "?\n");
    printf("%5.1f%% %4d %s", 100 * (double)chance, (int)index, line);
}

static int fail(const char *subject, const char *message) {
    fprintf(stderr, "%s: %s\n", subject, message);
    return 1;
}

int main(int argc, char **argv) {
    if (argc < 3 || argc > 4)
        return fail("usage", "classify_photo MODEL.onnx PHOTO.jpg [LABELS.txt]");
    FILE *file = fopen(argv[2], "rb");
    if (!file)
        return fail(argv[2], "cannot be read");

    rn_graph *prepare = NULL, *model = NULL;
    rn_tensor *photo = NULL;
    rn_fetch image = {"image", NULL}, best[] = {{"best:0", NULL}, {"best:1", NULL}};
    int failed = read_jpeg(file, &photo) || rn_graph_parse(preparation, &prepare) ||
                 run(prepare, (rn_feed){"photo", photo}, &image, 1) ||
                 rn_graph_load(argv[1], &model) || classify(model, image.tensor, best);
    if (failed)
        fail("classify_photo", rn_error_message());

    FILE *labels = argc == 4 ? fopen(argv[3], "r") : NULL;
    if (argc == 4 && !labels)
        failed = fail(argv[3], "cannot be read");
    const float *chances = rn_tensor_data(best[0].tensor);
    const int32_t *classes = rn_tensor_data(best[1].tensor);
    for (int i = 0; !failed && i < 5; i++)
        print_class(chances[i], classes[i], labels);

    if (labels)
        fclose(labels);
    for (int i = 0; i < 2; i++)
        rn_tensor_free(best[i].tensor);
    rn_tensor_free(image.tensor);
    rn_tensor_free(photo);
    rn_graph_free(model);
    rn_graph_free(prepare);
    fclose(file);
    return failed;
}
