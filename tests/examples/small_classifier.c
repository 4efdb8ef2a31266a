/* Writes an ONNX classifier to stdout. Its six logits are how far the mean red, green and blue lie
 * below 0, then 0, and then minus the third and minus the first of those. */
#include <stdio.h>

#include "tests/onnx/writer.h"

int main(void) {
    wire graph = WIRE(
        input("input.1", FLOAT, "batch 3 224 224"),
        initializer("conv.weight",
                    "[[[[-1.0]], [[0]], [[0]]], [[[0]], [[-1]], [[0]]], [[[0]], [[0]], [[-1]]]]"),
        initializer("bn.weight", "[2.0, 2, 2]"), initializer("bn.bias", "[0.0, 0, 0]"),
        initializer("bn.mean", "[0.0, 0, 0]"), initializer("bn.variance", "[4.0, 4, 4]"),
        initializer("fc.weight",
                    "[[1.0, 0, 0, 0, 0, -1], [0, 1, 0, 0, 0, 0], [0, 0, 1, 0, -1, 0]]"),
        node("Conv", "input.1 conv.weight", "a", NOTHING),
        node("BatchNormalization", "a bn.weight bn.bias bn.mean bn.variance", "b", NOTHING),
        node("Relu", "b", "c", NOTHING), node("GlobalAveragePool", "c", "d", NOTHING),
        node("Flatten", "d", "e", NOTHING), node("Gemm", "e fc.weight", "y", NOTHING));
    wire file = model(17, graph);
    return fwrite(file.bytes, 1, file.size, stdout) != file.size;
}
