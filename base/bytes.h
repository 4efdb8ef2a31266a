/* Reading integers from the bytes of a binary file, in either byte order. */
#ifndef RN_BASE_BYTES_H
#define RN_BASE_BYTES_H

#include "base/status.h"

typedef enum rn_byte_order { RN_LITTLE_ENDIAN, RN_BIG_ENDIAN } rn_byte_order;

/* Reads an unsigned integer of up to 8 bytes at any alignment. The caller checks the bounds. */
static inline uint64_t rn_unsigned_at(const void *bytes, size_t size, rn_byte_order order) {
    uint64_t number = 0;
    for (size_t i = 0; i < size; i++)
        number = number << 8 | ((const uint8_t *)bytes)[order == RN_BIG_ENDIAN ? i : size - 1 - i];
    return number;
}

#endif
