/* CRC-32 by the slicing-by-8 method, which looks up eight bytes at a time. CRC-32C uses the
 * processor's instruction where there is one. */
#include "base/crc32.h"

#include <stdatomic.h>
#include <string.h>

#if defined(__x86_64__) && defined(__GNUC__)
#include <cpuid.h>
#include <nmmintrin.h>
#elif defined(__ARM_FEATURE_CRC32)
#include <arm_acle.h>
#endif

/* With their bits reversed. */
static const uint32_t ieee_polynomial = 0xedb88320, castagnoli_polynomial = 0x82f63b78;

/* of[n][byte] is the CRC remainder of that byte followed by n zero bytes. */
typedef struct remainders {
    uint32_t of[8][256];
} remainders;

static void tabulate(remainders *r, uint32_t polynomial) {
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int bit = 0; bit < 64; bit++) {
            crc = crc >> 1 ^ (crc & 1 ? polynomial : 0);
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

static uint32_t by_table(uint32_t polynomial, const rn_bytes *parts, size_t part_count) {
    remainders r;
    tabulate(&r, polynomial);
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < part_count; i++)
        crc = add_bytes(&r, crc, parts[i].data, parts[i].size);
    return ~crc;
}

uint32_t rn_crc32(const rn_bytes *parts, size_t part_count) {
    return by_table(ieee_polynomial, parts, part_count);
}

#if defined(__x86_64__) && defined(__GNUC__)
#define WITH_INSTRUCTION __attribute__((target("sse4.2,crc32")))
#define ADD_WORD _mm_crc32_u64
#define ADD_BYTE _mm_crc32_u8

/* The answer is kept, because CPUID traps in a virtual machine. */
static bool has_instruction(void) {
    static atomic_uint features;
    unsigned eax, ebx, ecx = atomic_load(&features), edx;
    if (!ecx) {
        __cpuid(1, eax, ebx, ecx, edx);
        atomic_store(&features, ecx);
    }
    return ecx & bit_SSE4_2;
}
#elif defined(__ARM_FEATURE_CRC32)
#define WITH_INSTRUCTION
#define ADD_WORD __crc32cd
#define ADD_BYTE __crc32cb

static bool has_instruction(void) {
    return true;
}
#endif

#ifdef WITH_INSTRUCTION
WITH_INSTRUCTION static uint32_t by_instruction(const uint8_t *at, size_t size) {
    uint32_t crc = UINT32_MAX;
    for (uint64_t word; size >= sizeof word; size -= sizeof word, at += sizeof word) {
        memcpy(&word, at, sizeof word);
        crc = (uint32_t)ADD_WORD(crc, word);
    }
    for (; size; size--)
        crc = ADD_BYTE(crc, *at++);
    return ~crc;
}
#endif

uint32_t rn_crc32c(rn_bytes bytes) {
#ifdef WITH_INSTRUCTION
    if (has_instruction())
        return by_instruction(bytes.data, bytes.size);
#endif
    return by_table(castagnoli_polynomial, &bytes, 1);
}
