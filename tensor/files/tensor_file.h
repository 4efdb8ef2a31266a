/* Files of tensors: .npy and safetensors, told apart by content. */
#ifndef RN_TENSOR_FILES_TENSOR_FILE_H
#define RN_TENSOR_FILES_TENSOR_FILE_H

#include "tensor/files/format.h"

typedef struct rn_tensor_file rn_tensor_file;

/* Reads and checks the header. Errors name the path. */
rn_status rn_tensor_file_open(const char *path, rn_tensor_file **out);
/* `name` is as for rn_tensor_load. Where the layout allows, the tensor shares the file's bytes and
 * keeps them alive past rn_tensor_file_close, so it must only be read. */
rn_status rn_tensor_file_get(rn_tensor_file *file, const char *name, rn_tensor **out);
/* What its header lists, and all of its bytes. They live until the file is closed. */
const rn_contents *rn_tensor_file_contents(const rn_tensor_file *file);
const rn_blob *rn_tensor_file_blob(const rn_tensor_file *file);
void rn_tensor_file_close(rn_tensor_file *file);

/* A tensor of a checked shape, whose little-endian elements are `bytes`. If those lie in `blob`,
 * which may be NULL, it is shared as above; otherwise they are copied. A large f32 tensor is shared
 * even if it is misaligned, so read it with memcpy or rn_scalar_load. */
rn_status rn_tensor_from_blob(rn_blob *blob, rn_bytes bytes, const rn_type *type, rn_tensor **out);
/* The blob that a tensor shares, or NULL. */
const rn_blob *rn_tensor_blob(const rn_tensor *tensor);

#endif
