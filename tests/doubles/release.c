/* The version numbers of one release, which are linked into each of its doubles. A companion
 * library, such as a part of cuDNN, consists of this file alone. */
#include "tests/doubles/release.h"

const dbl_release dbl_own = {{DBL_CUDA}, {DBL_CUBLAS}, {DBL_CUDNN}, {DBL_CURAND}};

const dbl_release *dbl_exported_release(void) {
    return &dbl_own;
}
