/* One pass of a convolution, as cuDNN's double describes it, and the algorithms that can do it. */
#ifndef RN_TESTS_DOUBLES_CUDNN_CONVOLUTION_H
#define RN_TESTS_DOUBLES_CUDNN_CONVOLUTION_H

#include "tests/doubles/cudnn/cudnn_double.h"

/* Each pass is also the index of the operand that it computes. */
typedef enum dnn_pass { BACKWARD_DATA, BACKWARD_FILTER, FORWARD } dnn_pass;
enum { IMAGE, FILTER, RESULT };

typedef struct dnn_problem {
    dnn_pass pass;
    dnn_convolution how;
    dbl_array operands[3];
    cudnnTensorFormat_t filter_format;
    dbl_type precision; /* of the inputs */
    double alpha, beta;
    dbl_range workspace;
    /* The fused call adds these two, the first times `gamma`, and then activates. */
    dbl_array residual, bias;
    double gamma;
    dnn_activation activation;
} dnn_problem;

/* Returns whether the algorithm supports the problem, and if so sets the size of its workspace. */
bool dnn_algorithm_supports(const dnn_problem *problem, int algorithm, size_t *out_workspace);
/* Whether it sums plain products. FFT and Winograd round differently, and spread NaNs further. */
bool dnn_algorithm_is_exact(dnn_pass pass, int algorithm);
/* Lists at most `wanted` algorithms, with the supported ones first, and returns their number. The
 * three passes' results differ only in the type of `algo`. */
int dnn_rank_algorithms(const dnn_problem *problem, int wanted,
                        cudnnConvolutionFwdAlgoPerf_t *results);

#endif
