/* The "cubin" and "PTX" that NVRTC's double makes and the driver's loads, and files for both. */
#ifndef RN_TESTS_DOUBLES_MACHINE_IMAGE_H
#define RN_TESTS_DOUBLES_MACHINE_IMAGE_H

#include "tests/doubles/machine/call.h"

/* A cubin is this header and a shared object for the host. PTX is the same in hexadecimal. */
typedef struct dbl_image {
    char magic[8];
    int32_t architecture; /* 86 for sm_86 */
    int32_t toolkit;      /* 13000 for 13.0 */
    uint64_t size, hash;  /* of the object */
} dbl_image;

/* Returns the image, which the caller frees. The size of PTX includes its final zero. */
char *dbl_image_encode(const char *object, size_t object_size, int architecture, int toolkit,
                       bool as_ptx, size_t *out_size);
/* Returns the object, which the caller frees, or NULL if the image is damaged. */
char *dbl_image_decode(const void *bytes, dbl_image *out_header, bool *out_is_ptx);

/* Creates the cache's folder, and returns the path of a file in it, which the caller frees. */
char *dbl_cache_path(uint64_t key, const char *extension);
/* Returns the contents with a final zero, which the caller frees, or NULL if there is no file. */
char *dbl_read_file(const char *path, size_t *out_size);
/* Writes the file atomically, so that other processes see all of it or none. */
void dbl_write_file(const char *path, const void *bytes, size_t size);

#endif
