/* NumPy's .npz: a zip archive of .npy files. The offsets are those of PKWARE's APPNOTE. */
#include <string.h>

#include "base/bytes.h"
#include "cli/io/compression.h"
#include "cli/io/source.h"

enum { END_SIZE = 22, LOCATOR_SIZE = 20, ENTRY_SIZE = 46, LOCAL_SIZE = 30, SUFFIX_SIZE = 4 };
enum { STORED = 0, DEFLATED = 8, ZIP64_EXTRA = 1 };

/* A read past the end returns zeros and sets `damaged`, so that one check covers many reads. */
typedef struct archive {
    const uint8_t *bytes;
    uint64_t size;
    bool damaged;
} archive;

typedef struct entry {
    const char *name; /* not terminated */
    size_t name_length;
    uint64_t method, local_header, next;
    cli_zipped zipped;
} entry;

static const uint8_t *span(archive *zip, uint64_t at, uint64_t size) {
    if (at > zip->size || size > zip->size - at)
        zip->damaged = true;
    return zip->damaged ? NULL : zip->bytes + at;
}

static uint64_t field(archive *zip, uint64_t at, size_t size) {
    const uint8_t *bytes = span(zip, at, size);
    return bytes ? rn_unsigned_at(bytes, size, RN_LITTLE_ENDIAN) : 0;
}

static bool is_record(const archive *zip, uint64_t at, const char *signature) {
    return at < zip->size && zip->size - at >= 4 && memcmp(zip->bytes + at, signature, 4) == 0;
}

/* Returns the offset of the central directory. The record that holds it comes last in the file,
 * except for a comment, so the search runs backwards. */
static uint64_t find_directory(archive *zip, uint64_t *count) {
    uint64_t end = zip->size < END_SIZE ? 0 : zip->size - END_SIZE;
    while (end && !is_record(zip, end, "PK\5\6"))
        end--;
    zip->damaged = end < LOCATOR_SIZE;
    bool is_zip64 = !zip->damaged && is_record(zip, end - LOCATOR_SIZE, "PK\6\7");
    if (is_zip64)
        end = field(zip, end - LOCATOR_SIZE + 8, 8);
    *count = is_zip64 ? field(zip, end + 32, 8) : field(zip, end + 10, 2);
    return is_zip64 ? field(zip, end + 48, 8) : field(zip, end + 16, 4);
}

/* In ZIP64, each number that does not fit 32 bits is in an extra field, in this order. */
static void read_zip64_fields(archive *zip, uint64_t at, uint64_t end, entry *e) {
    while (at < end && !zip->damaged && field(zip, at, 2) != ZIP64_EXTRA)
        at += 4 + field(zip, at + 2, 2);
    uint64_t *numbers[] = {&e->zipped.size, &e->zipped.packed_size, &e->local_header};
    for (size_t i = 0, used = 4; at < end && i < RN_COUNT(numbers); i++) {
        if (*numbers[i] != UINT32_MAX)
            continue;
        *numbers[i] = field(zip, at + used, 8);
        used += 8;
    }
}

static entry read_entry(archive *zip, uint64_t at) {
    if (!is_record(zip, at, "PK\1\2"))
        zip->damaged = true;
    entry e = {.method = field(zip, at + 10, 2), .local_header = field(zip, at + 42, 4)};
    e.zipped.deflated = e.method == DEFLATED;
    e.zipped.checksum = (uint32_t)field(zip, at + 16, 4);
    e.zipped.packed_size = field(zip, at + 20, 4);
    e.zipped.size = field(zip, at + 24, 4);
    e.name_length = (size_t)field(zip, at + 28, 2);
    e.name = (const char *)span(zip, at + ENTRY_SIZE, e.name_length);
    uint64_t extra = at + ENTRY_SIZE + e.name_length, comment = extra + field(zip, at + 30, 2);
    e.next = comment + field(zip, at + 32, 2);
    read_zip64_fields(zip, extra, comment, &e);
    uint64_t data = e.local_header + LOCAL_SIZE + field(zip, e.local_header + 26, 2) +
                    field(zip, e.local_header + 28, 2);
    e.zipped.bytes = span(zip, data, e.zipped.packed_size);
    return e;
}

/* Removes ".npy" from the name, and returns whether it was there. */
static bool strip_suffix(entry *e) {
    if (!e->name || e->name_length < SUFFIX_SIZE)
        return false;
    e->name_length -= SUFFIX_SIZE;
    return memcmp(e->name + e->name_length, ".npy", SUFFIX_SIZE) == 0;
}

static cli_status find_array(const cli_source *source, entry *out) {
    archive zip = {(const uint8_t *)source->bytes.chars, source->bytes.length, false};
    const char *name = source->member ? source->member : rn_value_name(source->target);
    rn_label names = {""};
    uint64_t count, at = find_directory(&zip, &count), arrays = 0;
    for (uint64_t i = 0; i < count && !zip.damaged; i++) {
        entry e = read_entry(&zip, at);
        at = e.next;
        if (zip.damaged || !strip_suffix(&e))
            continue;
        *out = e;
        if (e.name_length == strlen(name) && memcmp(e.name, name, e.name_length) == 0)
            return CLI_DONE;
        rn_label_append(&names, "%s'%.*s'", arrays++ ? ", " : "", (int)e.name_length, e.name);
    }
    if (zip.damaged)
        return cli_fail("%s: the archive is cut short or damaged", source->path);
    if (!arrays)
        return cli_fail("%s is a zip archive with no .npy file in it; save a spreadsheet as CSV, "
                        "and PyTorch tensors as safetensors",
                        source->path);
    if (arrays == 1 && !source->member)
        return CLI_DONE;
    return cli_fail("%s has no array named '%s'; it holds %s (write %s:NAME)", source->path, name,
                    names.text, source->path);
}

cli_status cli_read_npz(cli_source *source, rn_tensor **out) {
    entry e = {0};
    CLI_TRY(find_array(source, &e));
    if (e.method != STORED && e.method != DEFLATED)
        return cli_fail("%s is compressed by a method other than NumPy's, deflate", source->path);
    rn_text storage = {0};
    rn_bytes array = {0};
    cli_status status = cli_unzip(source->path, &e.zipped, &storage, &array);
    if (!status)
        status = cli_check_in(source->path, rn_tensor_decode(array.data, array.size, NULL, out));
    rn_text_release(&storage);
    return status;
}
