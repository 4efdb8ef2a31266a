/* CRC-32 by the slicing-by-8 method, which looks up eight bytes at a time. */
#include "base/crc32.h"

/* of[n][byte] is the CRC remainder of that byte followed by n zero bytes. */
typedef struct remainders {
    uint32_t of[8][256];
} remainders;

static void tabulate(remainders *r) {
    const uint32_t reversed_polynomial = 0xedb88320;
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int bit = 0; bit < 64; bit++) {
            crc = crc >> 1 ^ (crc & 1 ? reversed_polynomial : 0);
            if (bit % 8 == 7)
                r->of[bit / 8][byte] = crc;
        }
    }
}

static uint32_t add_bytes(const remainders *r, uint32_t crc, const uint8_t *at, size_t size) {
    for (; size >= 8; size -= 8, at += 8)
        crc = r->of[7][(crc ^ at[0]) & 0xff] ^ r->of[6][(crc >> 8 ^ at[1]) & 0xff] ^
              r->of[5][(crc >> 16 ^ at[2]) & 0xff] ^ r->of[4][crc >> 24 ^ at[3]] ^ r->of[3][at[4]] ^
              r->of[2][at[5]] ^ r->of[1][at[6]] ^ r->of[0][at[7]];
    for (; size; size--)
        crc = crc >> 8 ^ r->of[0][(crc ^ *at++) & 0xff];
    return crc;
}

uint32_t rn_crc32(const rn_bytes *parts, size_t part_count) {
    remainders r;
    tabulate(&r);
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < part_count; i++)
        crc = add_bytes(&r, crc, parts[i].data, parts[i].size);
    return ~crc;
}
