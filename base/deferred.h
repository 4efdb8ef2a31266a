/* Deferred blobs: ranges of a large file that are in memory only while they are pinned.
 *
 * Most weights are needed once, to be prepacked or uploaded, and keeping them would double a
 * model's memory. So they stay in their file, which stays open. A checksum from the time of loading
 * makes sure that what is read later is what was there then. */
#ifndef RN_BASE_DEFERRED_H
#define RN_BASE_DEFERRED_H

#include "base/platform/file.h"

enum {
    /* A smaller model is simply copied, which wastes little and can never fail later. */
    RN_SMALLEST_DEFERRED_FILE = 64 << 20,
    /* A smaller range is copied too. That covers all that a graph computes with as it loads. */
    RN_SMALLEST_DEFERRED_RANGE = 64 << 10
};

/* `contents` is the range as it has just been read, or NULL to read it for its checksum. */
rn_status rn_blob_defer(rn_open_file *file, uint64_t offset, size_t size, const void *contents,
                        rn_blob **out);
/* Gives a deferred blob's bytes, which stay until each pin has been undone. Any thread may call
 * these. It is RN_IO_ERROR if they have to be read, and the file no longer holds them. */
rn_status rn_blob_pin(rn_blob *blob, const void **out);
void rn_blob_unpin(rn_blob *blob);

#endif
