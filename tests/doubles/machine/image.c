/* Kernel images, and the files of the cache. */
#include "tests/doubles/machine/image.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char magic[8] = "\177DOUBLE";
static const char ptx_start[] = "// CUDA doubles\n";
static const char digits[] = "0123456789abcdef";

char *dbl_image_encode(const char *object, size_t object_size, int architecture, int toolkit,
                       bool as_ptx, size_t *out_size) {
    dbl_image header = {"", architecture, toolkit, object_size, dbl_hash(object, object_size)};
    memcpy(header.magic, magic, sizeof magic);
    size_t size = sizeof header + object_size;
    char *cubin = dbl_allocate(size);
    memcpy(cubin, &header, sizeof header);
    memcpy(cubin + sizeof header, object, object_size);
    *out_size = as_ptx ? sizeof ptx_start + 2 * size : size;
    if (!as_ptx)
        return cubin;

    char *ptx = dbl_allocate(*out_size), *at = stpcpy(ptx, ptx_start);
    for (size_t i = 0; i < size; i++) {
        *at++ = digits[(uint8_t)cubin[i] >> 4];
        *at++ = digits[cubin[i] & 15];
    }
    free(cubin);
    return ptx;
}

static char *decode_cubin(const char *bytes, size_t limit, dbl_image *header) {
    if (limit < sizeof *header || strncmp(bytes, magic, sizeof magic) != 0)
        return NULL;
    memcpy(header, bytes, sizeof *header);
    bytes += sizeof *header;
    if (header->size > limit - sizeof *header || dbl_hash(bytes, header->size) != header->hash)
        return NULL;
    return memcpy(dbl_allocate(header->size), bytes, header->size);
}

char *dbl_image_decode(const void *bytes, dbl_image *out_header, bool *out_is_ptx) {
    enum { LARGEST_CUBIN = 64 << 20 };
    *out_is_ptx = strncmp(bytes, ptx_start, strlen(ptx_start)) == 0;
    if (!*out_is_ptx)
        return decode_cubin(bytes, LARGEST_CUBIN, out_header);

    const char *text = (const char *)bytes + strlen(ptx_start);
    size_t size = strspn(text, digits) / 2;
    char *cubin = dbl_allocate(size);
    for (size_t i = 0; i < 2 * size; i++)
        cubin[i / 2] = (char)((uint8_t)cubin[i / 2] << 4 | (strchr(digits, text[i]) - digits));
    char *object = decode_cubin(cubin, size, out_header);
    free(cubin);
    return object;
}

char *dbl_cache_path(uint64_t key, const char *extension) {
    mkdir(dbl_setting("CACHE"), 0777);
    return dbl_format("%s/%016" PRIx64 "%s", dbl_setting("CACHE"), key, extension);
}

char *dbl_read_file(const char *path, size_t *out_size) {
    FILE *file = fopen(path, "rbe");
    if (!file)
        return NULL;
    struct stat status;
    size_t size = fstat(fileno(file), &status) == 0 ? (size_t)status.st_size : 0;
    char *bytes = dbl_allocate(size + 1);
    *out_size = fread(bytes, 1, size, file);
    fclose(file);
    return bytes;
}

void dbl_write_file(const char *path, const void *bytes, size_t size) {
    char *partial = dbl_format("%s.%d.partial", path, (int)getpid());
    FILE *file = fopen(partial, "wbe");
    if (!file || fwrite(bytes, 1, size, file) != size || fclose(file) != 0 ||
        rename(partial, path) != 0)
        dbl_finding("bad setting", "CACHE: cannot write %s", path);
    free(partial);
}
