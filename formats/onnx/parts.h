/* The parts of the ONNX importer, as X macros: its tables of ops, and the files of its prelude. */
#ifndef RN_FORMATS_ONNX_PARTS_H
#define RN_FORMATS_ONNX_PARTS_H

/* X(shape, "") is the table rn_onnx_shape_ops, of the default domain. ONNX Runtime calls the ops of
 * com.microsoft its contrib ops. */
#define RN_ONNX_TABLES(X)                    \
    X(shape, "")                             \
    X(elementwise, "")                       \
    X(indexing, "")                          \
    X(quantization, "")                      \
    X(contrib_quantization, "com.microsoft") \
    X(reduction, "")                         \
    X(convolution, "")                       \
    X(pooling, "")                           \
    X(sampling, "")                          \
    X(sequence, "")                          \
    X(control, "")                           \
    X(signal, "")                            \
    X(contrib, "com.microsoft")              \
    X(contrib_convolution, "com.microsoft")  \
    X(container, "")                         \
    X(cast, "")                              \
    X(random, "")                            \
    X(narrow, "com.microsoft")               \
    X(normalization, "")

/* X(attention) is attention.rnl, which formats/build.cmake embeds as rn_onnx_attention_source. */
#define RN_ONNX_PRELUDE(X) \
    X(attention)           \
    X(containers)          \
    X(contrib)             \
    X(contrib_attention)   \
    X(contrib_decoders)    \
    X(control)             \
    X(elementwise)         \
    X(indexing)            \
    X(narrow)              \
    X(normalizations)      \
    X(quantization)        \
    X(random)              \
    X(recurrent)           \
    X(reductions)          \
    X(sampling)            \
    X(shapes)              \
    X(signals)             \
    X(windows)

#endif
