/* A program with something of every kind, and calls on it to make during a capture. */
#ifndef RN_TESTS_DOUBLES_PROOF_SCENE_H
#define RN_TESTS_DOUBLES_PROOF_SCENE_H

#include "tests/doubles/proof/answer.h"
#include "tests/doubles/proof/fused.h"

enum { INPUT_FLOATS = 32 * 8192, OUTPUT_FLOATS = 4096 };

/* A call that destroys one of the handles sets it to NULL. */
typedef struct capture_scene {
    CUstream stream;            /* the calls and the libraries' handles use this one */
    CUstream side;              /* a non-blocking one */
    float *input, *output;      /* on the device; the input holds ones */
    float *pinned, pageable[2]; /* a source that holds 2, and then a target */
    float *host_output;         /* one of those targets, if the call writes there */
    CUfunction kernel;          /* at first `add`, which sets *output to *input + term */
    CUevent event, joined;
    CUgraphExec executable;
    cublasHandle_t cublas;
    cublasLtHandle_t cublas_lt;
    cudnnHandle_t cudnn;
    curandGenerator_t curand;
    /* These are there to be made or destroyed. */
    CUdeviceptr spare_memory;
    void *spare_pinned;
    CUmodule spare_module;
    CUstream spare_stream;
    /* These belong to the convolution, and its workspace also serves cuBLAS. */
    cudnnTensorDescriptor_t image;
    cudnnFilterDescriptor_t filter;
    cudnnConvolutionDescriptor_t convolution;
    void *workspace;
    const float *lt_bias; /* the first input, whatever replaces that */
} capture_scene;

extern capture_scene scene;

/* Each makes a call on the scene, and returns the word for its status. */
typedef const char *scene_call(void);

/* Starts a program on the newest release, with a stream of those flags. */
void scene_start(unsigned stream_flags);
/* Frees everything, so that a leak in the doubles themselves would be found. */
void scene_finish(void);
/* Makes new input and output, `shift` floats into their allocations, and fills the input. */
void scene_allocate(float value, size_t shift);
/* Sets the first float of the output to -1. */
void scene_clear_output(void);
/* Waits, and returns the first float of the output, which it then clears. */
float scene_take_output(void);
/* Captures the call on the scene's stream. The caller destroys the graph. */
CUgraph scene_capture(scene_call *call);
/* Sets the scene's executable to one of that call. */
void scene_instantiate(scene_call *call);
/* Ends a capture, and adds its state, the status and the nodes to the answer. */
CUgraph answer_end_of_capture(CUstream stream);

CUresult launch_kernel(CUstream stream, float *output, const float *input, float term);

/* These prepare a call. */
void aim_at_pinned(void);
void aim_at_pageable(void);
void use_subtraction(void);
void give_cublas_a_workspace(void);
void load_spare_module(void);

scene_call call_add, call_add_in_pinned, call_upload_pinned, call_download, call_copy, call_memset;
/* The products are 64 x 64 x 64, 32 x 32 x 8192, 64 x 1 x 3136, and three of 32 x 32 x 32. */
scene_call call_square_product, call_deep_product, call_column_product, call_batched_product;
/* The deep product on cuBLASLt, with a bias of ones and a relu. */
scene_call call_lt_product;
/* The convolution has two 8 x 8 images, 16 channels in and out, and a padded 3 x 3 window. */
scene_call call_convolution, call_image_gradient, call_filter_gradient;
/* The pool averages pairs. */
scene_call call_pool, call_pool_gradient, call_transform;

#endif
