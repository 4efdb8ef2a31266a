/* The fuzz targets for a SavedModel's folder. The input stands in for one file of a model that has
 * partitioned variables and an asset. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "formats/bundle/sorted_table.h"
#include "tests/fuzz/fuzz.h"

#define SOUND RUNNEL_SOURCE_DIR "/tests/graphdef/saved/classic_references/model/"
#define INDEX "variables/variables.index"

static void copy_file(const char *from, const char *to) {
    rn_blob *blob = NULL;
    if (rn_blob_read(from, &blob))
        abort();
    fuzz_write(to, (rn_bytes){blob->bytes, blob->size});
    rn_blob_release(blob);
}

static void copy_sound_model(void) {
    static const char *const parts[] = {INDEX, "variables/variables.data-00000-of-00001",
                                        "assets/ids.txt"};
    if (rn_folder_create("model/variables") || rn_folder_create("model/assets"))
        abort();
    for (size_t i = 0; i < RN_COUNT(parts); i++)
        copy_file(rn_label_printf(SOUND "%s", parts[i]).text,
                  rn_label_printf("model/%s", parts[i]).text);
}

void fuzz_saved_model(rn_bytes input) {
    copy_sound_model();
    fuzz_write("model/saved_model.pb", input);
    fuzz_model_at("model/saved_model.pb", input.size);
    rn_graph *graph = NULL;
    fuzz_check(rn_graph_load_with("model", &(rn_setting){"nodes", "all"}, 1, &graph));
    rn_graph_free(graph);
}

/* `block` ends with its byte for the compression. Gives its handle, as varints of three bytes. */
static rn_label append_block(rn_text *file, rn_bytes block) {
    size_t numbers[] = {file->length, block.size - 1};
    rn_label handle = {""};
    for (size_t i = 0; i < 6; i++)
        handle.text[i] = (char)((numbers[i / 3] >> 7 * (i % 3) & 0x7f) | (i % 3 < 2 ? 0x80 : 0));
    uint32_t checksum = rn_masked_crc32c(block);
    rn_text_append(file, block.data, block.size);
    rn_text_append(file, (const char *)&checksum, sizeof checksum);
    return handle;
}

/* A mutation would fail a checksum and go no further. So the input is also taken as the one data
 * block of an index that is otherwise sound. */
void fuzz_bundle(rn_bytes input) {
    copy_sound_model();
    copy_file(RUNNEL_SOURCE_DIR "/tests/fuzz/inputs/savedmodel/classic.pb", "model/saved_model.pb");
    fuzz_write("model/" INDEX, input);
    fuzz_model_at("model", input.size);
    if (!input.size)
        return;
    rn_text file = {0};
    char index[3 + 6 + 4 + 1] = {0, 0, 6}, footer[48] = {0};
    memcpy(index + 3, append_block(&file, input).text, 6);
    memcpy(footer + 2, append_block(&file, (rn_bytes){index, sizeof index}).text, 6);
    const uint64_t magic = 0xdb4775248b80fb57;
    memcpy(footer + sizeof footer - sizeof magic, &magic, sizeof magic);
    rn_text_append(&file, footer, sizeof footer);
    fuzz_write("model/" INDEX, (rn_bytes){file.chars, file.length});
    rn_text_release(&file);
    fuzz_model_at("model", input.size);
}
