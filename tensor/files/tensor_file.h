/* Tensor files: .npy and safetensors, which are told apart by their contents. */
#ifndef RN_TENSOR_FILES_TENSOR_FILE_H
#define RN_TENSOR_FILES_TENSOR_FILE_H

#include "tensor/files/format.h"

typedef struct rn_tensor_file rn_tensor_file;

/* Reads the file, and checks its header. Errors name the path. */
rn_status rn_tensor_file_open(const char *path, rn_tensor_file **out);
/* Likewise for a graph's constants in a large file. The blob holds only the header, and a large
 * tensor is deferred. `is_trusted` is as in rn_open_file. */
rn_status rn_tensor_file_open_lazily(const char *path, bool is_trusted, rn_tensor_file **out);
/* `name` is as for rn_tensor_load. Where the layout allows, the tensor points into the file's blob
 * and holds a reference to it. It then stays valid after rn_tensor_file_close, and is read-only. */
rn_status rn_tensor_file_get(rn_tensor_file *file, const char *name, rn_tensor **out);
/* These return the file's index and its bytes, which are valid until the file is closed. */
const rn_contents *rn_tensor_file_contents(const rn_tensor_file *file);
const rn_blob *rn_tensor_file_blob(const rn_tensor_file *file);
void rn_tensor_file_close(rn_tensor_file *file);

/* ---- borrowing.c ----
 *
 * A deferred tensor has no `data`: its elements are those of its blob, which has to be pinned. */

/* Makes a tensor of a validated type from little-endian elements. If `blob` is given and holds
 * `bytes`, the tensor points into it as above. Otherwise they are copied. A large f32 tensor points
 * into the blob even if it is misaligned, so read it with memcpy or rn_scalar_load. A blob that
 * holds its file open is not retained: a large tensor is deferred, and a small one copied. */
rn_status rn_tensor_from_blob(rn_blob *blob, rn_bytes bytes, const rn_type *type, rn_tensor **out);
/* The same from a range of a file. */
rn_status rn_tensor_from_range(rn_open_file *file, uint64_t offset, size_t size,
                               const rn_type *type, rn_tensor **out);
/* Makes a tensor that retains the blob. `data` lies in it, or is NULL if it is deferred. */
rn_status rn_tensor_borrow(rn_blob *blob, const void *data, const rn_type *type, rn_tensor **out);
/* Returns the blob that a tensor retains, or NULL. */
rn_blob *rn_tensor_blob(const rn_tensor *tensor);

#endif
