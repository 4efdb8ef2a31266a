/* The release of CUDA that a double poses as. It is built into each file, as it is in NVIDIA's. */
#ifndef RN_TESTS_DOUBLES_RELEASE_H
#define RN_TESTS_DOUBLES_RELEASE_H

/* Major, minor and patch, in the order of NVIDIA's libraryPropertyType. */
typedef int dbl_version[3];

typedef struct dbl_release {
    dbl_version cuda, cublas, cudnn, curand;
} dbl_release;

/* The release of the library that this code is linked into. */
extern const dbl_release dbl_own __attribute__((visibility("hidden")));

/* The CUDA version in the driver's form, such as 12040 for 12.4. */
static inline int dbl_cuda_version(void) {
    return dbl_own.cuda[0] * 1000 + dbl_own.cuda[1] * 10;
}

/* The release of a companion library, or NULL if there is no double of that name. As with dlopen,
 * one that is loaded comes first, then LD_LIBRARY_PATH, then the folder of the file that holds
 * `neighbour` unless that is NULL. The system's folders are left out: they hold real ones. */
const dbl_release *dbl_companion(const char *name, const void *neighbour);

#endif
