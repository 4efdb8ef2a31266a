/* What an ONNX model says of itself. */
#ifndef RN_FORMATS_ONNX_METADATA_H
#define RN_FORMATS_ONNX_METADATA_H

#include "formats/import.h"

/* `model` is a ModelProto. */
rn_status rn_onnx_read_metadata(rn_graph *graph, rn_message model);

#endif
