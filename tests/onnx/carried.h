/* Models that carry their own feeds and results, as the initialisers "feed:NAME" and
 * "expected:NAME". */
#ifndef RN_TESTS_ONNX_CARRIED_H
#define RN_TESTS_ONNX_CARRIED_H

#include "tests/support/wire.h"

/* Only tensors are fed and fetched. So this makes such a model of a case of ONNX's suite, in which
 * more nodes build each sequence or optional value from tensors, or take it apart. It is empty if
 * the case has only tensors. */
wire with_containers_carried(const char *folder);

#endif
