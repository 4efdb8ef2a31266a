/* The checksum of zlib, gzip and PNG, which other programs can therefore check. */
#ifndef RN_BASE_CRC32_H
#define RN_BASE_CRC32_H

#include "base/platform/file.h"

/* Of the parts, end to end. */
uint32_t rn_crc32(const rn_bytes *parts, size_t part_count);

#endif
