/* Deferred blobs, which are read on demand, verified by a checksum, and freed by a count of pins.
 */
#include "base/deferred.h"

#include "base/hash.h"
#include "base/platform/fork.h"
#include "base/platform/thread.h"

typedef struct rn_deferred_state {
    uint64_t offset, checksum;
    size_t pins;
} rn_deferred_state;

/* A piece is summed just after it is read, while it is still in the level-2 cache. */
enum { PIECE = 256 << 10 };

static uint64_t checksum_of(const uint8_t *bytes, size_t size) {
    uint64_t sum = 0;
    for (size_t done = 0; done < size; done += PIECE)
        sum = rn_checksum_add(sum, bytes + done, RN_MIN(size - done, PIECE));
    return sum;
}

/* Unless it keeps them, each piece overwrites the last. */
static rn_status read_and_sum(const rn_blob *blob, uint8_t *to, bool keeps, uint64_t *out) {
    *out = 0;
    for (size_t done = 0; done < blob->size; done += PIECE) {
        size_t size = RN_MIN(blob->size - done, PIECE);
        uint8_t *piece = to + (keeps ? done : 0);
        RN_TRY(rn_file_read_at(blob->file, blob->deferral->offset + done, piece, size));
        *out = rn_checksum_add(*out, piece, size);
    }
    return RN_OK;
}

static rn_status start_deferral(rn_blob *blob, uint64_t offset, const void *contents) {
    blob->deferral = rn_alloc(sizeof *blob->deferral);
    if (!blob->deferral)
        return rn_out_of_memory();
    *blob->deferral = (rn_deferred_state){.offset = offset};
    if (blob->file->is_trusted)
        return RN_OK;
    if (contents) {
        blob->deferral->checksum = checksum_of(contents, blob->size);
        return RN_OK;
    }
    uint8_t *piece;
    RN_TRY(rn_blob_allocate(PIECE, blob->file->path, &piece));
    rn_status status = read_and_sum(blob, piece, false, &blob->deferral->checksum);
    rn_aligned_free(piece);
    return status ? status : rn_file_check_unchanged(blob->file);
}

rn_status rn_blob_defer(rn_open_file *file, uint64_t offset, size_t size, const void *contents,
                        rn_blob **out) {
    RN_TRY(rn_blob_create(out));
    (*out)->file = rn_file_retain(file);
    (*out)->size = size;
    rn_status status = start_deferral(*out, offset, contents);
    if (status) {
        rn_blob_release(*out);
        *out = NULL;
    }
    return status;
}

/* ---- Pinning ---- */

/* It guards every blob's `pins` and `bytes`, and is never held while a file is read. */
static rn_mutex pin_lock = RN_MUTEX_INIT;

static void lock(void) {
    rn_fork_delay();
    rn_mutex_lock(&pin_lock);
}

static void unlock(void) {
    rn_mutex_unlock(&pin_lock);
    rn_fork_allow();
}

/* Pins the bytes that the blob has, or else `offered`. Returns NULL if there are neither. */
static const uint8_t *try_to_pin(rn_blob *blob, const uint8_t *offered) {
    lock();
    const uint8_t *bytes = blob->bytes = blob->bytes ? blob->bytes : offered;
    blob->deferral->pins += bytes != NULL;
    unlock();
    return bytes;
}

rn_status rn_blob_pin(rn_blob *blob, const void **out) {
    *out = try_to_pin(blob, NULL);
    if (*out)
        return RN_OK;
    uint8_t *bytes;
    uint64_t checksum;
    RN_TRY(rn_blob_allocate(blob->size, blob->file->path, &bytes));
    rn_status status = read_and_sum(blob, bytes, true, &checksum);
    if (!status && blob->file->is_trusted)
        status = rn_file_check_unchanged(blob->file);
    else if (!status && checksum != blob->deferral->checksum)
        status = rn_file_changed(blob->file);
    if (!status)
        *out = try_to_pin(blob, bytes);
    if (*out != bytes) /* it failed, or another thread was first */
        rn_aligned_free(bytes);
    return status;
}

void rn_blob_unpin(rn_blob *blob) {
    lock();
    const uint8_t *unused = --blob->deferral->pins ? NULL : blob->bytes;
    if (unused)
        blob->bytes = NULL;
    unlock();
    rn_aligned_free((void *)unused);
}
