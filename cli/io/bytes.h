/* Numbers as binary files store them. */
#ifndef CLI_IO_BYTES_H
#define CLI_IO_BYTES_H

#include "cli/common.h"

typedef enum cli_byte_order { CLI_LITTLE_ENDIAN, CLI_BIG_ENDIAN } cli_byte_order;

/* Of up to 8 bytes, which the caller has seen to be there. */
static inline uint64_t cli_unsigned_at(const void *bytes, size_t size, cli_byte_order order) {
    uint64_t number = 0;
    for (size_t i = 0; i < size; i++)
        number = number << 8 | ((const uint8_t *)bytes)[order == CLI_BIG_ENDIAN ? i : size - 1 - i];
    return number;
}

#endif
