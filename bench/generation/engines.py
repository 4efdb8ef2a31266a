"""Runs one engine on one decoder, in a process of its own, and prints its figures as JSON.

    engines.py ENGINE MODEL TOKENS.npy LOGITS.npy THREADS LIBRARY

It reads a prompt, and then takes a step for each later token. The tokens are given, so that every
engine's logits can be compared. The cache grows by one each step, so no shape comes twice.
"""

import ctypes
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
# Takes new tokens and how many came before, and gives the last one's logits.
Step = Callable[[Array, int], Array]

PROMPT = 64
LAYERS, KEY_HEADS, HEAD_SIZE, VOCABULARY = 30, 3, 64, 49152
PARTS = [f"{layer}.{kind}" for layer in range(LAYERS) for kind in ("key", "value")]
PAST = [f"past_key_values.{part}" for part in PARTS]
FETCHES = ["logits", *(f"present.{part}" for part in PARTS)]
DTYPES = {"float32": 3, "int32": 7, "int64": 8}  # as rn_dtype
EMPTY = np.zeros((1, KEY_HEADS, 0, HEAD_SIZE), np.float32)


def token_feeds(model: str, tokens: Array, start: int) -> dict[str, Array]:
    if model.endswith(".safetensors"):
        return {"tokens": tokens.astype(np.int32), "start": np.array(start, np.int32)}
    end = start + len(tokens)
    feeds = {"input_ids": tokens[None], "attention_mask": np.ones((1, end), np.int64)}
    if "plain" in Path(model).name:
        feeds["position_ids"] = np.arange(start, end)[None]
    return feeds


class Named(ctypes.Structure):
    """An rn_feed or an rn_fetch."""

    _fields_ = (("name", ctypes.c_char_p), ("tensor", ctypes.c_void_p))


class Runnel:
    """Calls the C library, and feeds each step's cache to the next without touching it."""

    def __init__(self, model: str, threads: int, library: str) -> None:
        self.model, self.library = model, ctypes.CDLL(library)
        self.library.rn_error_message.restype = ctypes.c_char_p
        self.library.rn_tensor_data.restype = ctypes.POINTER(ctypes.c_float)
        self.library.rn_tensor_count.restype = ctypes.c_size_t
        has_variables = model.endswith(".safetensors")
        if has_variables:
            source = Path(__file__).parents[2] / "examples/smollm2.rnl"
            define = (ctypes.c_char_p * 2)(b"define", f"file={model}".encode())
            graph = self.make("graph_load_with", bytes(source), define, ctypes.c_size_t(1))
        else:
            graph = self.make("graph_load", model.encode())
        options = self.make("options_create")
        self.call("options_set", options, b"threads", str(threads).encode())
        self.call("options_set", options, b"disable", b"cuda")
        self.session = self.make("session_create", graph, options)
        past, fetches = ([], FETCHES[:1]) if has_variables else (PAST, FETCHES)
        names = [*past, *token_feeds(model, np.zeros(1, np.int64), 0)]
        self.feeds = (Named * len(names))(*(Named(name.encode()) for name in names))
        self.fetches = (Named * len(fetches))(*(Named(name.encode()) for name in fetches))
        for i in range(len(past)):
            self.feeds[i].tensor = self.wrap(EMPTY)
        self.past = np.frombuffer(memoryview(self.feeds), np.uintp)[1::2][: len(past)]
        self.present = np.frombuffer(memoryview(self.fetches), np.uintp)[3::2]

    def call(self, name: str, *arguments: Any) -> None:
        if self.library[f"rn_{name}"](*arguments):
            raise RuntimeError(self.library.rn_error_message().decode())

    def make(self, name: str, *arguments: Any) -> ctypes.c_void_p:
        made = ctypes.c_void_p()
        self.call(name, *arguments, ctypes.byref(made))
        return made

    def wrap(self, array: Array) -> ctypes.c_void_p:
        dtype = DTYPES[array.dtype.name]
        dims = (ctypes.c_int64 * array.ndim)(*array.shape)
        return self.make("tensor_wrap", dtype, array.ndim, dims, ctypes.c_void_p(array.ctypes.data))

    def __call__(self, tokens: Array, start: int) -> Array:
        arrays = token_feeds(self.model, tokens, start)
        wrapped = [self.wrap(array) for array in arrays.values()]
        for i, tensor in enumerate(wrapped, len(self.past)):
            self.feeds[i].tensor = tensor
        counts = [ctypes.c_size_t(len(x)) for x in (self.feeds, self.fetches)]
        self.call("session_run", self.session, self.feeds, counts[0], self.fetches, counts[1])
        for tensor in wrapped:
            self.library.rn_tensor_free(tensor)
        # The old cache's tensors take the next results, but the first ones own no memory.
        self.past[:], self.present[:] = self.present.copy(), self.past.copy() if start else 0
        logits = ctypes.c_void_p(self.fetches[0].tensor)
        count = self.library.rn_tensor_count(logits)
        return np.ctypeslib.as_array(self.library.rn_tensor_data(logits), (count,))[-VOCABULARY:]


def with_cache(model: str, run: Callable[[dict[str, Array]], list[Array]]) -> Step:
    cache = dict.fromkeys(PAST, EMPTY)

    def step(tokens: Array, start: int) -> Array:
        logits, *present = run(cache | token_feeds(model, tokens, start))
        cache.update(zip(PAST, present, strict=True))
        return np.asarray(logits[0, -1])

    return step


def open_llama(llama: Any, model: str, threads: int) -> Step:
    """It keeps the cache, in f16."""
    llama.llama_backend_init()
    weights = llama.llama_model_load_from_file(model.encode(), llama.llama_model_default_params())
    settings = llama.llama_context_default_params()
    settings.n_threads = settings.n_threads_batch = threads
    context = llama.llama_init_from_model(weights, settings)

    def step(tokens: Array, _: int) -> Array:
        ids = (ctypes.c_int32 * len(tokens))(*tokens)
        if llama.llama_decode(context, llama.llama_batch_get_one(ids, len(ids))):
            raise RuntimeError("llama_decode failed")
        return np.ctypeslib.as_array(llama.llama_get_logits_ith(context, -1), (VOCABULARY,))

    return step


def open_engine(engine: str, model: str, threads: int, library: str) -> Callable[[], Step]:
    """Imports the engine, whose code does not count as the model's memory."""
    if engine == "runnel":
        return lambda: Runnel(model, threads, library)
    if engine == "llama.cpp":
        import llama_cpp

        return lambda: open_llama(llama_cpp, model, threads)
    if engine == "ONNX Runtime":
        import onnxruntime

        def open_session() -> Step:
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = threads
            session = onnxruntime.InferenceSession(model, options)
            return with_cache(model, lambda feeds: session.run(FETCHES, feeds))

        return open_session
    import openvino

    def open_request() -> Step:
        settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
        request = openvino.Core().compile_model(model, "CPU", settings).create_infer_request()
        return with_cache(model, lambda feeds: request.infer(feeds, share_inputs=True).to_tuple())

    return open_request


def mebibytes(field: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def main(engine: str, model: str, text: str, answers: str, threads: str, library: str) -> None:
    tokens = np.load(text)
    opener = open_engine(engine, model, int(threads), library)
    logits = np.ones((len(tokens) - PROMPT, VOCABULARY), np.float32)
    before = mebibytes("VmRSS")
    step = opener()
    step(tokens[:1], 0)  # The first run packs the weights.
    seconds = []
    for start in [1, *range(PROMPT, len(tokens))]:
        began = time.perf_counter()
        result = step(tokens[start : max(start + 1, PROMPT)], start)
        seconds.append(time.perf_counter() - began)
        logits[max(start - PROMPT, 0)] = result
    figures = {
        "prompt": (PROMPT - 1) / seconds[0],
        "generation": 1 / float(np.median(seconds[1:])),
        "memory": mebibytes("VmRSS") - before,
        "peak": mebibytes("VmHWM") - before,
    }
    np.save(answers, logits)
    print(json.dumps(figures))


if __name__ == "__main__":
    main(*sys.argv[1:])
