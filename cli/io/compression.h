/* Decompressing gzip and zip data with zlib. A build without it says what to install. */
#ifndef CLI_IO_COMPRESSION_H
#define CLI_IO_COMPRESSION_H

#include "base/platform/file.h"
#include "cli/common.h"

/* Replaces `bytes` by their decompressed contents. */
cli_status cli_gunzip(const char *path, rn_text *bytes);

/* One file in a zip archive. */
typedef struct cli_zipped {
    const uint8_t *bytes;
    uint64_t packed_size, size;
    uint32_t checksum;
    bool deflated;
} cli_zipped;

/* Checks the file and gives its contents, which lie in the archive or else in `storage`. */
cli_status cli_unzip(const char *path, const cli_zipped *zipped, rn_text *storage, rn_bytes *out);

#endif
