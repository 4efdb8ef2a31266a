/* Small GraphDefs written as text. Each node is a name, an op and more words, ended by ';':
 *
 *   x  x:1  ^x      an input
 *   /gpu:0          the device
 *   key=VALUE       an attribute: 2, 0.5, true, 'text', f32, [1,2], <2,-1> for a shape, {f32,i32},
 *                   i32:[1,2] for a tensor, &function, &[one,other], $placeholder, @colocated
 *
 * "def f x y r=node:output:0 ^node; ...; end;" is a function of x and y with the result r.
 * "version 21;" sets the producer's, which is otherwise a recent one. */
#ifndef RN_TESTS_GRAPHDEF_SKETCH_H
#define RN_TESTS_GRAPHDEF_SKETCH_H

#include "tests/support/session.h"
#include "tests/support/wire.h"

wire sketch(const char *text);
/* A Const named "c", with these fields in its TensorProto. */
wire sketch_constant(int dtype, const char *dims, wire fields);

/* Throws the graph away. */
rn_status load_status(wire file);
rn_graph *graph_from(wire file);
/* Each frees the session of the call before. */
rn_session *session_from(wire file, const char *settings);
rn_session *sketched(const char *text);

#endif
