/* What each format of tensor file implements: recognising it, indexing its header, and writing
 * it. */
#ifndef RN_TENSOR_FILES_FORMAT_H
#define RN_TENSOR_FILES_FORMAT_H

#include "base/hash.h"
#include "base/memory.h"
#include "base/platform/file.h"
#include "tensor/tensor.h"

/* The position and layout of one tensor in its file. The host is assumed to be little-endian. */
typedef struct rn_stored_tensor {
    const char *name; /* NULL where the format has no names */
    rn_dtype dtype;
    rn_shape shape;
    uint64_t begin, end; /* byte offsets, already checked against the shape and the file */
    bool column_major, big_endian;
    bool passes_max_rank;      /* `shape` then means nothing */
    const char *foreign_dtype; /* the file's name for a dtype that runnel lacks */
} rn_stored_tensor;

/* The index of a file: its tensors and its metadata. A zeroed one is empty. */
typedef struct rn_contents {
    RN_LIST(rn_stored_tensor) tensors;
    rn_map by_name;  /* maps a name to its item in `tensors` */
    rn_map metadata; /* maps a key to its string */
    rn_arena strings;
} rn_contents;

enum { RN_FORMAT_START = 12 }; /* bytes that tell a file's format, and where its header ends */

/* The _matches functions also accept a truncated file, so that _index can report the truncation.
 * The _header_end functions take a file's start. Of the `size` bytes of a file, _index reads only
 * the start and the header. */
bool rn_npy_matches(const uint8_t *bytes, size_t size);
uint64_t rn_npy_header_end(const uint8_t *start);
rn_status rn_npy_index(const uint8_t *bytes, size_t size, rn_contents *contents);
rn_status rn_npy_write(const char *path, const rn_tensor *tensor);

bool rn_safetensors_matches(const uint8_t *bytes, size_t size);
uint64_t rn_safetensors_header_end(const uint8_t *start);
rn_status rn_safetensors_index(const uint8_t *bytes, size_t size, rn_contents *contents);
rn_status rn_safetensors_write(const char *path, const char *const *names,
                               const rn_tensor *const *tensors, size_t count);

/* A safetensors file that is ready to be written. A zeroed one is empty. It points into itself, so
 * it must not move. */
typedef struct rn_safetensors_layout {
    uint64_t header_length;
    rn_text header;
    rn_map names;
    RN_LIST(rn_bytes) parts; /* the length, the header, then each tensor */
    size_t data_size;
} rn_safetensors_layout;

/* `metadata` is NULL, or the members of a JSON object that goes first in the header. */
rn_status rn_safetensors_lay_out(rn_safetensors_layout *layout, const char *metadata,
                                 const char *const *names, const rn_tensor *const *tensors,
                                 size_t count);
void rn_safetensors_layout_release(rn_safetensors_layout *layout);

#endif
