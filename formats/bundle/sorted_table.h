/* The sorted string table (SSTable) of LevelDB, in which a bundle keeps its index. */
#ifndef RN_FORMATS_BUNDLE_SORTED_TABLE_H
#define RN_FORMATS_BUNDLE_SORTED_TABLE_H

#include "base/hash.h"
#include "base/platform/file.h"

bool rn_sorted_table_recognises(const uint8_t *bytes, size_t size);
/* Maps each key to its value, an rn_bytes that lies in `file` or in `arena`. */
rn_status rn_sorted_table_read(rn_bytes file, rn_arena *arena, rn_map *out);

/* The CRC-32C of the bytes as it is stored, which is rotated and offset. */
uint32_t rn_masked_crc32c(rn_bytes bytes);

#endif
