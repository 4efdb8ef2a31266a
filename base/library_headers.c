/* Parses a shared library's name and dependencies from little-endian ELF64 and PE32+ headers. */
#include "base/library_headers.h"

#include <string.h>

#include "base/bytes.h"
#include "base/text.h"

enum { LONGEST_NAME = 255, MAX_ENTRIES = 512 };

/* An ELF segment or a PE section: a part of the file, and the address at which it is loaded. */
typedef struct mapping {
    uint64_t address, offset, size;
} mapping;

typedef struct image image;
struct image {
    const uint8_t *bytes;
    size_t size;
    uint64_t table, table_rows; /* the table of segments or sections */
    mapping (*mapping_at)(const image *file, uint64_t row);
};

/* Returns 0 past the end of the file, so that callers need no bounds checks. */
static uint64_t number_at(const image *file, uint64_t offset, size_t width) {
    if (offset > file->size || width > file->size - offset)
        return 0;
    return rn_unsigned_at(file->bytes + offset, width, RN_LITTLE_ENDIAN);
}

/* Maps a virtual address to a file offset. Returns the file's size if nothing is loaded there. */
static uint64_t offset_of(const image *file, uint64_t address) {
    for (uint64_t row = 0; row < file->table_rows; row++) {
        mapping part = file->mapping_at(file, row);
        if (address >= part.address && address - part.address < part.size)
            return part.offset + (address - part.address);
    }
    return file->size;
}

static const char *name_at(const image *file, uint64_t address) {
    uint64_t offset = offset_of(file, address);
    if (offset >= file->size)
        return "";
    const char *name = (const char *)file->bytes + offset;
    return memchr(name, '\0', RN_MIN(file->size - (size_t)offset, LONGEST_NAME + 1)) ? name : "";
}

/* ---- ELF ---- */

enum { ELF_TABLE_AT = 32, ELF_ROWS_AT = 56, SEGMENT_BYTES = 56, DYNAMIC_BYTES = 16 };
enum { LOADED_SEGMENT = 1, DYNAMIC_SEGMENT = 2, TAG_NEEDED = 1, TAG_STRINGS = 5, TAG_SONAME = 14 };

static mapping segment_of_type(const image *file, uint64_t row, uint64_t type) {
    uint64_t at = file->table + row * SEGMENT_BYTES;
    if (number_at(file, at, 4) != type)
        return (mapping){0};
    return (mapping){number_at(file, at + 16, 8), number_at(file, at + 8, 8),
                     number_at(file, at + 32, 8)};
}

static mapping segment_at(const image *file, uint64_t row) {
    return segment_of_type(file, row, LOADED_SEGMENT);
}

static const char *read_elf(image file, rn_text *needs) {
    file.table = number_at(&file, ELF_TABLE_AT, 8);
    file.table_rows = RN_MIN(number_at(&file, ELF_ROWS_AT, 2), MAX_ENTRIES);
    file.mapping_at = segment_at;
    mapping dynamic = {0};
    for (uint64_t row = 0; row < file.table_rows && !dynamic.size; row++)
        dynamic = segment_of_type(&file, row, DYNAMIC_SEGMENT);
    uint64_t end =
        dynamic.offset + RN_MIN(dynamic.size / DYNAMIC_BYTES, MAX_ENTRIES) * DYNAMIC_BYTES;
    uint64_t strings = 0;
    const char *soname = "";
    for (uint64_t at = dynamic.offset; at < end; at += DYNAMIC_BYTES)
        if (number_at(&file, at, 8) == TAG_STRINGS)
            strings = number_at(&file, at + 8, 8);
    for (uint64_t at = dynamic.offset; at < end; at += DYNAMIC_BYTES) {
        uint64_t tag = number_at(&file, at, 8), address = strings + number_at(&file, at + 8, 8);
        if (tag == TAG_SONAME)
            soname = name_at(&file, address);
        if (tag == TAG_NEEDED)
            rn_text_printf(needs, "%s ", name_at(&file, address));
    }
    return soname;
}

/* ---- PE ---- */

/* SIGNATURE_AT is an offset in the file. The others are offsets from the signature. */
enum {
    SIGNATURE_AT = 60,
    MACHINE_AT = 4,
    SECTIONS_AT = 6,
    OPTIONAL_SIZE_AT = 20,
    OPTIONAL_AT = 24
};
enum { EXPORTS_AT = OPTIONAL_AT + 112, IMPORTS_AT = EXPORTS_AT + 8, NAME_IN_DIRECTORY = 12 };
enum { SECTION_BYTES = 40, IMPORT_BYTES = 20 };
enum { DOS_MAGIC = 0x5a4d, PE_MAGIC = 0x4550, PE32_PLUS = 0x20b, X64 = 0x8664, ARM64 = 0xaa64 };

static mapping section_at(const image *file, uint64_t row) {
    uint64_t at = file->table + row * SECTION_BYTES;
    return (mapping){number_at(file, at + 12, 4), number_at(file, at + 20, 4),
                     number_at(file, at + 16, 4)};
}

/* Finds the section table, and returns the offset of the signature. */
static uint64_t open_pe(image *file) {
    uint64_t header = number_at(file, SIGNATURE_AT, 4);
    file->table = header + OPTIONAL_AT + number_at(file, header + OPTIONAL_SIZE_AT, 2);
    file->table_rows = RN_MIN(number_at(file, header + SECTIONS_AT, 2), MAX_ENTRIES);
    file->mapping_at = section_at;
    return header;
}

rn_shared_flaw rn_dll_inspect(const uint8_t *bytes, size_t size) {
    image file = {.bytes = bytes, .size = size};
    uint64_t header = open_pe(&file), machine = number_at(&file, header + MACHINE_AT, 2);
    if (!size)
        return RN_SHARED_EMPTY;
    if (number_at(&file, 0, 2) != DOS_MAGIC)
        return RN_SHARED_NOT_A_LIBRARY;
    if (size < SIGNATURE_AT + 4 || header + OPTIONAL_AT + 2 > size)
        return RN_SHARED_TRUNCATED;
    if (number_at(&file, header, 4) != PE_MAGIC)
        return RN_SHARED_NOT_A_LIBRARY;
    if (number_at(&file, header + OPTIONAL_AT, 2) != PE32_PLUS)
        return RN_SHARED_WRONG_CLASS;
    if (machine != X64 && machine != ARM64)
        return RN_SHARED_WRONG_MACHINE;
    if (file.table + file.table_rows * SECTION_BYTES > size)
        return RN_SHARED_TRUNCATED;
    for (uint64_t row = 0; row < file.table_rows; row++) {
        mapping part = section_at(&file, row);
        if (part.size && part.offset + part.size > size)
            return RN_SHARED_TRUNCATED;
    }
    return RN_SHARED_SOUND;
}

/* The export directory and an import descriptor both keep a name's address at the same offset. */
static const char *directory_name(const image *file, uint64_t address) {
    return name_at(file, number_at(file, offset_of(file, address) + NAME_IN_DIRECTORY, 4));
}

static const char *read_pe(image file, rn_text *needs) {
    uint64_t header = open_pe(&file), imports = number_at(&file, header + IMPORTS_AT, 4);
    for (uint64_t i = 0; i < MAX_ENTRIES; i++) {
        const char *name = directory_name(&file, imports + i * IMPORT_BYTES);
        if (!*name)
            break;
        rn_text_printf(needs, "%s ", name);
    }
    return directory_name(&file, number_at(&file, header + EXPORTS_AT, 4));
}

rn_status rn_library_headers_read(const uint8_t *bytes, size_t size, rn_arena *arena,
                                  rn_library_headers *out) {
    static const char elf[] = "\177ELF\2\1"; /* 64-bit and little-endian */
    image file = {.bytes = bytes, .size = size};
    rn_text needs = {0};
    const char *name = "";
    if (size >= strlen(elf) && memcmp(bytes, elf, strlen(elf)) == 0)
        name = read_elf(file, &needs);
    else if (rn_dll_inspect(bytes, size) == RN_SHARED_SOUND)
        name = read_pe(file, &needs);
    *out = (rn_library_headers){rn_arena_printf(arena, "%s", name),
                                rn_arena_printf(arena, "%s", rn_text_chars(&needs))};
    rn_status status = out->own_name && out->needs ? rn_text_status(&needs) : RN_OUT_OF_MEMORY;
    rn_text_release(&needs);
    return status;
}

const char *rn_shared_flaw_text(rn_shared_flaw flaw) {
    static const char *const texts[] = {
        [RN_SHARED_SOUND] = "the file is sound",
        [RN_SHARED_UNREADABLE] = "the file cannot be read",
        [RN_SHARED_EMPTY] = "the file is empty",
        [RN_SHARED_NOT_A_LIBRARY] = "the file is not a shared library",
        [RN_SHARED_WRONG_CLASS] =
            sizeof(void *) == 8 ? "the file is a 32-bit library" : "the file is a 64-bit library",
        [RN_SHARED_WRONG_MACHINE] = "the file is built for another kind of processor",
        [RN_SHARED_TRUNCATED] = "the file is truncated"};
    return texts[flaw];
}
