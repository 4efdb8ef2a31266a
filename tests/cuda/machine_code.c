/* Reads the compiler's PTX as text, and the attributes in its cubin, which is an ELF file. */
#include "tests/cuda/machine_code.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "tests/support/check.h"

static uint64_t number_at(rn_cuda_image image, uint64_t offset, size_t bytes) {
    uint64_t number = 0;
    require(offset + bytes <= image.size);
    memcpy(&number, image.bytes + offset, bytes);
    return number;
}

/* An attribute is a format byte, a tag byte, two bytes of size, and a payload. These two have the
 * symbol of a function and then a number, as `cuobjdump -elf` shows. */
static void read_attributes(rn_cuda_image image, uint64_t at, uint64_t end, machine_code *code) {
    enum { HAS_PAYLOAD = 4, FRAME_SIZE = 0x11, REGISTER_COUNT = 0x2f };
    while (at < end) {
        uint64_t tag = number_at(image, at + 1, 1);
        if (tag == REGISTER_COUNT)
            code->registers = RN_MAX(code->registers, (int)number_at(image, at + 8, 4));
        if (tag == FRAME_SIZE)
            code->stack_bytes = RN_MAX(code->stack_bytes, (int)number_at(image, at + 8, 4));
        at += 4 + (number_at(image, at, 1) == HAS_PAYLOAD ? number_at(image, at + 2, 2) : 0);
    }
}

static void read_cubin(rn_cuda_image image, machine_code *code) {
    /* The offsets of fields in the 64-bit file header, and in a section's header. */
    enum { SECTIONS = 0x28, SECTION_COUNT = 0x3c, NAMES_SECTION = 0x3e };
    enum { SECTION_BYTES = 0x40, OFFSET = 0x18, SIZE = 0x20 };
    uint64_t sections = number_at(image, SECTIONS, 8);
    uint64_t names =
        number_at(image, sections + number_at(image, NAMES_SECTION, 2) * SECTION_BYTES + OFFSET, 8);
    for (uint64_t i = 0; i < number_at(image, SECTION_COUNT, 2); i++) {
        uint64_t section = sections + i * SECTION_BYTES;
        uint64_t start = number_at(image, section + OFFSET, 8);
        if (strcmp(image.bytes + names + number_at(image, section, 4), ".nv.info") == 0)
            read_attributes(image, start, start + number_at(image, section + SIZE, 8), code);
    }
    require(code->registers > 0);
}

/* An access ends in its type, perhaps after a count: ld.global.v4.f32 moves 16 bytes. */
static int widest_access(const char *ptx, const char *instruction) {
    long widest = 0;
    for (const char *at = ptx; (at = strstr(at, instruction)); at++) {
        const char *type = at + strcspn(at, " \t");
        while (*type != '.')
            type--;
        long count = type[-2] == 'v' ? type[-1] - '0' : 1;
        widest = RN_MAX(widest, count * strtol(type + 2, NULL, 10) / 8);
    }
    return (int)widest;
}

machine_code inspect_source(const rn_cuda_api *api, const char *source, int capability) {
    machine_code code = {0};
    rn_cuda_image image;
    assert_ok(rn_cuda_compile(api, source, (rn_cuda_target){capability, false}, &image));
    read_cubin(image, &code);
    rn_free(image.bytes);
    assert_ok(rn_cuda_compile(api, source, (rn_cuda_target){capability, true}, &image));
    code.load_bytes = widest_access(image.bytes, "ld.global");
    code.store_bytes = widest_access(image.bytes, "st.global");
    code.uses_f64 = strstr(image.bytes, ".f64") != NULL;
    rn_free(image.bytes);
    return code;
}
