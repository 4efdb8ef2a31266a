/* Opens a bundle's index and shards, and reads a tensor's bytes against their checksum. */
#include "formats/bundle/bundle.h"

#include <inttypes.h>
#include <string.h>

#include "base/deferred.h"
#include "formats/bundle/sorted_table.h"
#include "formats/graphdef/file.h"

enum { SHARD_COUNT = 1, ENDIANNESS = 2 }; /* the fields of a BundleHeaderProto */
enum { DTYPE = 1, SHAPE, SHARD, OFFSET, SIZE, CHECKSUM, SLICES }; /* and of a BundleEntryProto */
/* A larger bundle has only the tensors checked that are used. Most of the others are copies or an
 * optimiser's state, and reading them would double the time to start. */
enum { LARGEST_CHECKED_WHOLE = 4 << 20 };

/* Where an entry's bytes are. */
typedef struct range {
    rn_open_file *shard;
    uint64_t offset;
    size_t size;
} range;

static rn_status index_error(const rn_bundle *bundle, const char *name, rn_status status) {
    return rn_annotate(status, "%s: '%.200s'", bundle->index_path, name);
}

static void open_entry(const rn_bytes *value, const char *name, rn_bundle_entry *out) {
    *out = (rn_bundle_entry){.name = name, .proto = {.start = value->data}};
    out->fields = rn_proto_root(&out->proto, value->size);
}

static rn_status locate(const rn_bundle *bundle, const rn_bundle_entry *entry, range *out) {
    uint64_t shard = (uint64_t)rn_message_int(entry->fields, SHARD);
    uint64_t offset = (uint64_t)rn_message_int(entry->fields, OFFSET);
    uint64_t size = (uint64_t)rn_message_int(entry->fields, SIZE);
    RN_TRY(index_error(bundle, entry->name, rn_proto_status(&entry->proto)));
    if (shard >= bundle->shards.count)
        return index_error(bundle, entry->name, rn_fail(RN_BAD_FILE, "there is no such shard"));
    *out = (range){bundle->shards.items[shard], offset, (size_t)size};
    uint64_t end = out->shard->stamp.size;
    if (offset <= end && size <= end - offset)
        return RN_OK;
    return rn_fail(RN_BAD_FILE, "%s is cut short: '%.200s' does not fit in its %" PRIu64 " bytes",
                   out->shard->path, entry->name, end);
}

static rn_status read_checked(const rn_bundle_entry *entry, range from, void *to) {
    RN_TRY(rn_file_read_at(from.shard, from.offset, to, from.size));
    rn_message fields = entry->fields;
    rn_field checksum;
    uint64_t expected = rn_message_seek(&fields, CHECKSUM, &checksum) ? checksum.bits : 0;
    if (rn_masked_crc32c((rn_bytes){to, from.size}) == expected)
        return RN_OK;
    return rn_fail(RN_BAD_FILE, "%s is damaged: '%.200s' fails its checksum", from.shard->path,
                   entry->name);
}

static rn_status read_to_scratch(rn_bundle *bundle, const rn_bundle_entry *entry, range from) {
    RN_TRY(rn_list_reserve(&bundle->scratch.items, &bundle->scratch.capacity, from.size, 1));
    return read_checked(entry, from, bundle->scratch.items);
}

/* ---- Opening ---- */

static rn_status open_shard(rn_bundle *bundle, int64_t number, int64_t count) {
    const char *path = rn_arena_printf(&bundle->arena, "%s.data-%05" PRId64 "-of-%05" PRId64,
                                       bundle->prefix, number, count);
    if (!path)
        return RN_OUT_OF_MEMORY;
    RN_TRY(rn_graph_note_file(bundle->graph, path));
    RN_TRY(RN_PUSH(bundle->shards, NULL));
    RN_TRY(rn_file_open(path, &bundle->shards.items[number]));
    bundle->size += bundle->shards.items[number]->stamp.size;
    return RN_OK;
}

/* The header is the entry with the empty key. */
static rn_status open_shards(rn_bundle *bundle) {
    const rn_bytes *value = rn_map_get(&bundle->entries, "", 0);
    if (!value)
        return rn_fail(RN_BAD_FILE, "%s has no header", bundle->index_path);
    rn_bundle_entry header;
    open_entry(value, "", &header);
    if (rn_message_int(header.fields, ENDIANNESS))
        return rn_fail(RN_UNSUPPORTED, "%s was saved on a big-endian machine", bundle->index_path);
    int64_t count = rn_message_int(header.fields, SHARD_COUNT);
    for (int64_t number = 0; number < count; number++)
        RN_TRY(open_shard(bundle, number, count));
    return RN_OK;
}

/* Strings have checksums of another kind, and nothing reads them. Entries may overlap, so the work
 * is limited by `*unchecked`. */
static rn_status check_entry(rn_bundle *bundle, const rn_map_entry *item, uint64_t *unchecked) {
    const char *key = item->key;
    size_t skipped = !*key; /* the key of a slice is a zero byte, the name and more */
    rn_label name = rn_label_printf("%.*s", (int)(item->key_size - skipped), key + skipped);
    rn_bundle_entry entry;
    open_entry(item->value, name.text, &entry);
    if (rn_message_count(entry.fields, SLICES))
        return RN_OK;
    range bytes;
    RN_TRY(locate(bundle, &entry, &bytes));
    if (bytes.size > *unchecked || !rn_tf_dtype(rn_message_int(entry.fields, DTYPE)))
        return RN_OK;
    *unchecked -= bytes.size;
    return read_to_scratch(bundle, &entry, bytes);
}

static rn_status open_bundle(rn_bundle *bundle) {
    if (!bundle->prefix)
        return rn_fail(RN_UNSUPPORTED,
                       "a graph that is decoded from memory cannot read its variables");
    const char *path = rn_arena_printf(&bundle->arena, "%s.index", bundle->prefix);
    if (!path)
        return RN_OUT_OF_MEMORY;
    bundle->index_path = path;
    RN_TRY(rn_graph_note_file(bundle->graph, path));
    RN_TRY(rn_blob_read(path, &bundle->index));
    rn_status status = rn_sorted_table_read((rn_bytes){bundle->index->bytes, bundle->index->size},
                                            &bundle->arena, &bundle->entries);
    RN_TRY(rn_annotate(status, "%s", path));
    RN_TRY(open_shards(bundle));
    uint64_t unchecked = bundle->size <= LARGEST_CHECKED_WHOLE ? bundle->size : 0;
    for (size_t i = 0; i < bundle->entries.capacity; i++)
        if (bundle->entries.entries[i].key && bundle->entries.entries[i].key_size)
            RN_TRY(check_entry(bundle, &bundle->entries.entries[i], &unchecked));
    return RN_OK;
}

void rn_bundle_close(rn_bundle *bundle) {
    for (size_t i = 0; i < bundle->shards.count; i++)
        rn_file_release(bundle->shards.items[i]);
    rn_free(bundle->shards.items);
    rn_free(bundle->scratch.items);
    rn_map_release(&bundle->entries);
    rn_blob_release(bundle->index);
    rn_arena_release(&bundle->arena);
}

/* ---- Reading ---- */

static rn_status read_type(rn_bundle_entry *entry) {
    rn_type *type = &entry->type;
    RN_TRY(rn_tf_check_dtype(rn_message_int(entry->fields, DTYPE), &type->dtype));
    RN_TRY(rn_tf_read_shape(rn_message_body(entry->fields, SHAPE), &type->shape));
    RN_TRY(rn_proto_status(&entry->proto));
    if (!rn_shape_is_known(&type->shape))
        return rn_fail(RN_BAD_FILE, "its shape is not known");
    return rn_shape_check_size(type->dtype, &type->shape);
}

rn_status rn_bundle_find(rn_bundle *bundle, rn_bytes key, const char *name, rn_bundle_entry *out) {
    if (!bundle->index_path)
        RN_TRY(open_bundle(bundle));
    const rn_bytes *value = rn_map_get(&bundle->entries, key.data, key.size);
    if (!value)
        return rn_fail(RN_BAD_FILE, "%s has no entry for '%.200s'", bundle->index_path, name);
    open_entry(value, name, out);
    return index_error(bundle, name, read_type(out));
}

static rn_status defer(rn_bundle *bundle, const rn_bundle_entry *entry, range from,
                       rn_tensor **out) {
    rn_blob *blob = NULL;
    RN_TRY(read_to_scratch(bundle, entry, from));
    RN_TRY(rn_blob_defer(from.shard, from.offset, from.size, bundle->scratch.items, &blob));
    rn_status status = rn_tensor_borrow(blob, NULL, &entry->type, out);
    rn_blob_release(blob);
    return status;
}

rn_status rn_bundle_read_entry(rn_bundle *bundle, const rn_bundle_entry *entry, bool may_defer,
                               rn_tensor **out) {
    const rn_type *type = &entry->type;
    range from;
    RN_TRY(locate(bundle, entry, &from));
    if (from.size != rn_shape_bytes(type->dtype, &type->shape))
        return index_error(bundle, entry->name,
                           rn_fail(RN_BAD_FILE, "its size does not fit its shape"));
    if (may_defer && from.shard->stamp.size >= RN_SMALLEST_DEFERRED_FILE &&
        from.size >= RN_SMALLEST_DEFERRED_RANGE)
        return defer(bundle, entry, from, out);
    RN_TRY(rn_tensor_alloc(type->dtype, &type->shape, out));
    rn_status status = read_checked(entry, from, (*out)->data);
    if (status) {
        rn_tensor_free(*out);
        *out = NULL;
    }
    return status;
}
