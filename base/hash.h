/* 128-bit fingerprints, and a hash map from byte strings to pointers. */
#ifndef RN_BASE_HASH_H
#define RN_BASE_HASH_H

#include "base/status.h"

/* A running hash, wide enough that callers treat equal fingerprints as equal contents. It is not
 * cryptographic. Start with a zeroed one. */
typedef struct rn_fingerprint {
    uint64_t low, high;
} rn_fingerprint;

void rn_fingerprint_add(rn_fingerprint *fingerprint, const void *bytes, size_t size);
void rn_fingerprint_add_int(rn_fingerprint *fingerprint, int64_t number);
/* A faster running hash of 64 bits, for noticing that megabytes have changed. */
uint64_t rn_checksum_add(uint64_t sum, const void *bytes, size_t size);

static inline bool rn_fingerprint_equal(rn_fingerprint a, rn_fingerprint b) {
    return a.low == b.low && a.high == b.high;
}

typedef struct rn_map_entry {
    const void *key; /* NULL in an unused entry */
    size_t key_size;
    uint64_t hash;
    void *value;
} rn_map_entry;

/* A zeroed hash map is empty. Keys are not copied, so each must outlive its entry. */
typedef struct rn_map {
    rn_map_entry *entries;
    size_t count, capacity;
} rn_map;

/* Returns NULL if the key is absent. */
void *rn_map_get(const rn_map *map, const void *key, size_t key_size);
/* Adds an entry, or replaces the value of an existing one. */
rn_status rn_map_put(rn_map *map, const void *key, size_t key_size, void *value);
void rn_map_remove(rn_map *map, const void *key, size_t key_size);
rn_status rn_map_copy(const rn_map *map, rn_map *out);
void rn_map_release(rn_map *map);

#endif
