/* CRC-32. It is the checksum of zlib, gzip and PNG, so other programs can verify it. */
#ifndef RN_BASE_CRC32_H
#define RN_BASE_CRC32_H

#include "base/platform/file.h"

/* Returns the checksum of the parts joined in order. */
uint32_t rn_crc32(const rn_bytes *parts, size_t part_count);
/* CRC-32C, which has Castagnoli's polynomial and is the checksum of TensorFlow's files. */
uint32_t rn_crc32c(rn_bytes bytes);

#endif
