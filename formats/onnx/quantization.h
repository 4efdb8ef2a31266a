/* What the rest of the importer needs of the quantised ops. */
#ifndef RN_FORMATS_ONNX_QUANTIZATION_H
#define RN_FORMATS_ONNX_QUANTIZATION_H

#include "formats/onnx/model.h"

/* Gives the integers of 2, 4 or 8 bits in each byte, the lowest first, along the last axis. */
const rn_value *rn_onnx_unpack(rn_builder *b, const rn_value *bytes, int bits);

/* ONNX's number for the dtype of one of the node's inputs, if that has under 8 bits, or else 0. */
int64_t rn_onnx_packed_input(const rn_onnx_node *node, const rn_value *value);

/* Builtins, which quantization.c describes. */
rn_term rn_onnx_unpack_bits(const rn_builtin_call *c);
rn_term rn_onnx_quantized_type(const rn_builtin_call *c);
rn_term rn_onnx_is_single(const rn_builtin_call *c);

#endif
