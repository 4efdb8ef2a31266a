/* Decompressing gzip and zip data with zlib. A build without it says what to install. */
#include "cli/io/compression.h"

#ifdef CLI_HAVE_ZLIB

#include <string.h>

#define ZLIB_CONST
#include <zlib.h>

#include "base/platform/system.h"
#include "cli/io/source.h"

enum { CHUNK = 1 << 18, GZIP = MAX_WBITS + 16, RAW = -MAX_WBITS };

/* Deflate can pack a thousand bytes into one, which would let a small file exhaust memory. A sparse
 * array really packs that well, so it may have a part of the memory that leaves room for its
 * tensor. */
enum { ALWAYS_UNPACKED = 64 << 20, MOST_GROWTH = 100, PARTS_OF_MEMORY = 4 };

static uint64_t limit_for(uint64_t packed_size, bool is_array) {
    uint64_t limit = RN_MAX(ALWAYS_UNPACKED, MOST_GROWTH * packed_size);
    return is_array ? RN_MAX(limit, rn_system_memory() / PARTS_OF_MEMORY) : limit;
}

static cli_status refuse_growth(const char *path, uint64_t limit, const char *tool) {
    return cli_fail("%s unpacks to more than its limit of %s; first unpack it with %s", path,
                    rn_bytes_label(limit).text, tool);
}

/* The output grows only as data is really inflated, and stops within one chunk of `limit`. */
static cli_status inflate_all(const char *path, z_stream *stream, const uint8_t *end,
                              uint64_t limit, rn_text *out) {
    while (out->length <= limit) {
        stream->avail_in = (uInt)RN_MIN(end - stream->next_in, CHUNK);
        stream->next_out = (Bytef *)cli_text_reserve(out, CHUNK);
        stream->avail_out = CHUNK;
        int result = inflate(stream, Z_NO_FLUSH);
        rn_text_commit(out, CHUNK - stream->avail_out);
        if (result == Z_STREAM_END) {
            /* A gzip file may hold several members end to end, or be padded with zeros. */
            while (stream->next_in < end && !*stream->next_in)
                stream->next_in++;
            if (stream->next_in == end)
                break;
            inflateReset(stream);
        } else if (result == Z_BUF_ERROR) {
            return cli_fail("%s: the file is cut short, in its compressed data", path);
        } else if (result != Z_OK) {
            return cli_fail("%s: cannot unpack the compressed data: %s", path,
                            stream->msg ? stream->msg : zError(result));
        }
    }
    return CLI_DONE;
}

static cli_status unpack(const char *path, int wrapping, const uint8_t *bytes, size_t size,
                         uint64_t limit, rn_text *out) {
    z_stream stream = {.next_in = bytes};
    int result = inflateInit2(&stream, wrapping);
    if (result != Z_OK)
        return cli_fail("%s: zlib: %s", path, zError(result));
    cli_status status = inflate_all(path, &stream, bytes + size, limit, out);
    inflateEnd(&stream);
    return status;
}

cli_status cli_gunzip(const char *path, rn_text *bytes) {
    rn_text packed = *bytes;
    *bytes = (rn_text){0};
    const uint8_t *start = (const uint8_t *)packed.chars;
    cli_status status = unpack(path, GZIP, start, packed.length, 0, bytes);
    bool is_array = !status && (strncmp(bytes->chars, "\x93NUMPY", 6) == 0 || cli_is_idx(bytes));
    uint64_t limit = limit_for(packed.length, is_array);
    bytes->length = 0; /* that was only the first chunk, to see what it holds */
    if (!status)
        status = unpack(path, GZIP, start, packed.length, limit, bytes);
    rn_text_release(&packed);
    return !status && bytes->length > limit ? refuse_growth(path, limit, "gunzip") : status;
}

cli_status cli_unzip(const char *path, const cli_zipped *zipped, rn_text *storage, rn_bytes *out) {
    *out = (rn_bytes){zipped->bytes, (size_t)zipped->packed_size};
    if (zipped->size > limit_for(out->size, true))
        return refuse_growth(path, limit_for(out->size, true), "unzip");
    if (zipped->deflated) {
        CLI_TRY(unpack(path, RAW, zipped->bytes, out->size, zipped->size, storage));
        *out = (rn_bytes){storage->chars, storage->length};
    }
    if (out->size == zipped->size && crc32_z(0, out->data, out->size) == zipped->checksum)
        return CLI_DONE;
    return cli_fail("%s: the archive is damaged: a checksum does not match", path);
}

#else

static cli_status lack_zlib(const char *path, const char *tool) {
    return cli_fail("%s: this runnel was built without zlib; install it (Debian: zlib1g-dev) and "
                    "build again, or first unpack the file with %s",
                    path, tool);
}

cli_status cli_gunzip(const char *path, rn_text *bytes) {
    (void)bytes;
    return lack_zlib(path, "gunzip");
}

cli_status cli_unzip(const char *path, const cli_zipped *zipped, rn_text *storage, rn_bytes *out) {
    (void)zipped;
    (void)storage;
    (void)out;
    return lack_zlib(path, "unzip");
}

#endif
