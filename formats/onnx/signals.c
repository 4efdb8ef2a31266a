/* ONNX's ops on signals. Their defs are in signals.rnl. */
#include "formats/onnx/expansion.h"

#define WINDOW(name, weights, more_parameters)                                              \
    .signature = #name "Window(size, periodic=true, output_datatype=1" more_parameters ")", \
    .formula = "cosine_window(size, periodic, output_datatype, " weights ")"

const rn_onnx_op rn_onnx_signal_ops[] = {
    {.signature = "DFT", .widens = true},
    {.signature = "STFT", .widens = true},
    {WINDOW(Hann, "[0.5, 0.5, 0]", "")},
    {WINDOW(Hamming, "[25 / 46, 21 / 46, 0]", ""), .before = 29},
    {WINDOW(Hamming, "[alpha, beta, 0]", ", alpha=0.54, beta=0.46")},
    {WINDOW(Blackman, "[0.42, 0.5, 0.08]", "")},
    {.signature = "MelWeightMatrix"},
    {0}};
