/* 128-bit fingerprints, and a hash map with open addressing and linear probing. */
#include "base/hash.h"

#include <string.h>

#include "base/memory.h"

/* This is SplitMix64's finaliser, a bijection in which every bit affects every other. */
static inline uint64_t mix(uint64_t bits) {
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return bits ^ bits >> 31;
}

static inline rn_fingerprint with_word(rn_fingerprint sum, uint64_t word) {
    uint64_t low = mix(sum.low + word + 0x9e3779b97f4a7c15U), high = mix(sum.high + low);
    return (rn_fingerprint){low ^ high, high};
}

void rn_fingerprint_add_int(rn_fingerprint *fingerprint, int64_t number) {
    *fingerprint = with_word(*fingerprint, (uint64_t)number);
}

/* Returns the word that starts `done` bytes in, padded with zeros past the end. */
static uint64_t word_at(const void *bytes, size_t size, size_t done) {
    uint64_t word = 0;
    if (size - done >= sizeof word)
        memcpy(&word, (const char *)bytes + done, sizeof word);
    else
        memcpy(&word, (const char *)bytes + done, size - done);
    return word;
}

void rn_fingerprint_add(rn_fingerprint *fingerprint, const void *bytes, size_t size) {
    rn_fingerprint sum = with_word(*fingerprint, size);
    for (size_t done = 0; done < size; done += sizeof(uint64_t))
        sum = with_word(sum, word_at(bytes, size, done));
    *fingerprint = sum;
}

/* The round of xxHash64, with its first two primes. */
static inline uint64_t absorb(uint64_t lane, const char *at) {
    uint64_t word;
    memcpy(&word, at, sizeof word);
    lane += word * 0xc2b2ae3d27d4eb4fU;
    return (lane << 31 | lane >> 33) * 0x9e3779b185ebca87U;
}

/* The four lanes do not wait for each other, so the processor works on them at once. */
uint64_t rn_checksum_add(uint64_t sum, const void *bytes, size_t size) {
    uint64_t a = 1, b = 2, c = 3, d = 4;
    const char *at = bytes, *end = at + size;
    for (; (size_t)(end - at) >= 32; at += 32) {
        a = absorb(a, at);
        b = absorb(b, at + 8);
        c = absorb(c, at + 16);
        d = absorb(d, at + 24);
    }
    uint64_t lanes[] = {a, b, c, d};
    rn_fingerprint all = {sum, size};
    rn_fingerprint_add(&all, lanes, sizeof lanes);
    rn_fingerprint_add(&all, at, (size_t)(end - at));
    return all.low;
}

static uint64_t hash_of(const void *key, size_t key_size) {
    uint64_t hash = key_size;
    for (size_t done = 0; done < key_size; done += sizeof hash)
        hash = mix(hash + word_at(key, key_size, done));
    return hash;
}

/* Returns the key's entry, or the unused entry where the key belongs. The map is never full, so the
 * search ends. */
static rn_map_entry *probe(const rn_map *map, const void *key, size_t key_size, uint64_t hash) {
    for (size_t at = (size_t)hash;; at++) {
        rn_map_entry *entry = &map->entries[at & (map->capacity - 1)];
        if (!entry->key || (entry->hash == hash && entry->key_size == key_size &&
                            memcmp(entry->key, key, key_size) == 0))
            return entry;
    }
}

static rn_status rehash(const rn_map *map, size_t capacity, rn_map *out) {
    rn_map copy = {rn_zalloc_array(capacity, sizeof *copy.entries), map->count, capacity};
    if (!copy.entries)
        return rn_out_of_memory();
    for (size_t i = 0; i < map->capacity; i++) {
        const rn_map_entry *entry = &map->entries[i];
        if (entry->key)
            *probe(&copy, entry->key, entry->key_size, entry->hash) = *entry;
    }
    *out = copy;
    return RN_OK;
}

void *rn_map_get(const rn_map *map, const void *key, size_t key_size) {
    return map->count ? probe(map, key, key_size, hash_of(key, key_size))->value : NULL;
}

rn_status rn_map_put(rn_map *map, const void *key, size_t key_size, void *value) {
    if (map->count * 3 >= map->capacity * 2) {
        rn_map_entry *old_entries = map->entries;
        RN_TRY(rehash(map, RN_MAX(16, map->capacity * 2), map));
        rn_free(old_entries);
    }
    uint64_t hash = hash_of(key, key_size);
    rn_map_entry *entry = probe(map, key, key_size, hash);
    map->count += !entry->key;
    *entry = (rn_map_entry){key, key_size, hash, value};
    return RN_OK;
}

void rn_map_remove(rn_map *map, const void *key, size_t key_size) {
    rn_map_entry *entry = map->count ? probe(map, key, key_size, hash_of(key, key_size)) : NULL;
    if (!entry || !entry->key)
        return;
    *entry = (rn_map_entry){0};
    map->count--;
    /* A hole would end a probe too early, so the entries that follow it are inserted again. */
    for (size_t at = (size_t)(entry - map->entries) + 1;; at++) {
        entry = &map->entries[at & (map->capacity - 1)];
        if (!entry->key)
            return;
        rn_map_entry moved = *entry;
        *entry = (rn_map_entry){0};
        *probe(map, moved.key, moved.key_size, moved.hash) = moved;
    }
}

rn_status rn_map_copy(const rn_map *map, rn_map *out) {
    return rehash(map, map->capacity, out);
}

void rn_map_release(rn_map *map) {
    rn_free(map->entries);
    *map = (rn_map){0};
}
