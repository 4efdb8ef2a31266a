/* Scanning the text headers of tensor files: JSON in safetensors, and a Python dict in .npy. */
#ifndef RN_TENSOR_FILES_HEADER_H
#define RN_TENSOR_FILES_HEADER_H

#include "base/memory.h"
#include "tensor/shape.h"

/* A cursor in a header. Every call that reads skips white space first. */
typedef struct rn_header {
    const uint8_t *file; /* errors count bytes from here */
    const uint8_t *at, *end;
} rn_header;

/* Finds the header that follows a little-endian length of `length_size` bytes at `length_at`. */
rn_status rn_header_find(const uint8_t *bytes, size_t size, size_t length_at, size_t length_size,
                         rn_header *out);
/* Returns where that header ends, or where it starts if rn_header_find would find it too long. */
uint64_t rn_header_end(const uint8_t *bytes, size_t length_at, size_t length_size);
/* Fails with a message that `wanted` was expected at the cursor. */
rn_status rn_header_damaged(const rn_header *header, const char *wanted);
/* Fails unless the file's `size` equals the size that its header describes. */
rn_status rn_header_check_size(uint64_t described, size_t size);

bool rn_header_is_space(uint8_t byte);
/* Consumes `token` if it comes next. */
bool rn_header_accept(rn_header *header, const char *token);
rn_status rn_header_expect(rn_header *header, const char *token);
rn_status rn_header_expect_end(rn_header *header);
/* Reads a size and appends it to `shape`, which may serve as any short list of sizes. */
rn_status rn_header_add_size(rn_header *header, rn_shape *shape);

rn_status rn_header_json_string(rn_header *header, rn_arena *arena, const char **out);
rn_status rn_header_skip_json_value(rn_header *header, rn_arena *arena);
/* Appends a quoted JSON string. It rejects text that is not UTF-8. */
rn_status rn_header_append_json_string(rn_text *text, const char *string);

#endif
