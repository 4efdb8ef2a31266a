/* Compiled once for each release, into every double. Alone, it is a companion library. */
#include "tests/doubles/release.h"

const dbl_release dbl_own = {{DBL_CUDA}, {DBL_CUBLAS}, {DBL_CUDNN}, {DBL_CURAND}};

const dbl_release *dbl_exported_release(void) {
    return &dbl_own;
}
