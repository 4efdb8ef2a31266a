/* Writing small ONNX models. Lists of names and of numbers are strings, with spaces between. */
#ifndef RN_TESTS_ONNX_WRITER_H
#define RN_TESTS_ONNX_WRITER_H

#include "tests/support/session.h"
#include "tests/support/wire.h"

enum { FLOAT = 1, UINT8 = 2, INT32 = 6, INT64 = 7, STRING = 8, BOOL = 9, FLOAT16 = 10 };
enum { DOUBLE = 11, BFLOAT16 = 16 };

#define NOTHING ((wire){0})

/* The body of a TensorProto, from a literal as tensor_from takes it. */
wire tensor(const char *name, const char *literal);

/* Fields of a graph. A size is a number or a name, and NULL dims leave the rank unknown. */
wire input(const char *name, int dtype, const char *dims);
wire declared_output(const char *name, int dtype, const char *dims);
wire outputs(const char *names);
wire initializer(const char *name, const char *literal);
/* An op may read "domain::Op", and "_" is a name that is left out. */
wire node(const char *op, const char *input_names, const char *output_names, wire attributes);

/* Fields of a node. */
wire int_attribute(const char *name, int64_t number);
wire ints_attribute(const char *name, const char *numbers);
wire float_attribute(const char *name, float number);
wire string_attribute(const char *name, const char *text);
wire graph_attribute(const char *name, wire graph);
wire reference_attribute(const char *name, const char *referred);

/* A field of a model: a function of the domain "local". `defaults` are attributes. */
wire function(const char *name, const char *input_names, const char *output_names, wire nodes,
              wire defaults);

wire model(int opset, wire graph);
rn_status load_status(wire contents);
rn_graph *graph_from(wire contents);
rn_session *session_from(wire contents);

#endif
