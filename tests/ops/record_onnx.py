"""The cases of record.py that TensorFlow lacks, and how ONNX Runtime computes them."""

from __future__ import annotations

import importlib
from typing import Any

np: Any = importlib.import_module("numpy")
onnx: Any = importlib.import_module("onnx")
ort: Any = importlib.import_module("onnxruntime")

# Ours, and on the next line the same in ONNX Runtime. nchw runs an op on NHWC images.
CASES = """
conv2d(images, w, 2, 'SAME_LOWER')
  nchw('Conv', images, oihw(w), strides=[2, 2], auto_pad='SAME_LOWER')
conv2d_transpose(images, w, none, [2, 1], [1, 2, 0, 1], output_padding=[1, 0])
  nchw('ConvTranspose', images, oihw(w), strides=[2, 1], pads=[1, 0, 2, 1], output_padding=[1, 0])
conv2d_transpose(images, w, none, 1, 'VALID', dilations=[1, 2], groups=2)
  nchw('ConvTranspose', images, oihw(w), dilations=[1, 2], group=2)
conv2d_transpose(images, w, [8, 7], 2, 'SAME_LOWER')
  nchw('ConvTranspose', images, oihw(w), strides=[2, 2], output_shape=[8, 7])
max_pool(images, 2, 2, dilations=[1, 2], ceil_mode=true)
  nchw('MaxPool', images, kernel_shape=[2, 2], strides=[2, 2], dilations=[1, 2], ceil_mode=1)
avg_pool(images, 2, 1, 'SAME_LOWER', count_include_pad=true)
  nchw('AveragePool', images, kernel_shape=[2, 2], auto_pad='SAME_LOWER', count_include_pad=1)
avg_pool(images, 3, 2, 1, ceil_mode=true, count_include_pad=true)
  nchw('AveragePool', images, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4, **CEIL_AND_COUNT)
resize(x, [3, 7], 'nearest', rounding='round_prefer_floor')
  run('Resize', x, None, None, [3, 7])
resize(x, scales=[1.5, 2.5], method='nearest', coordinates='asymmetric', rounding='ceil')
  run('Resize', x, None, [1.5, 2.5], **grid('asymmetric'), nearest_mode='ceil')
resize(x, scales=[2.3, 2.94], coordinates='half_pixel_symmetric')
  run('Resize', x, None, [2.3, 2.94], mode='linear', **grid('half_pixel_symmetric'))
resize(x, [1, 5], coordinates='pytorch_half_pixel')
  run('Resize', x, None, None, [1, 5], mode='linear', **grid('pytorch_half_pixel'))
resize(x, [3, 5], 'bicubic', rounding='floor', cubic_coefficient=-0.75, exclude_outside=false)
  run('Resize', x, None, None, [3, 5], mode='cubic')
resize(x, [5, 5], aspect='not_larger')
  run('Resize', x, None, None, [5, 5], mode='linear', keep_aspect_ratio_policy='not_larger')
resize(x, [3, 4], coordinates='tf_crop_and_resize', roi=[0.2, 0.4, 0.9, 1.2])
  run('Resize', x, [0.2, 0.4, 0.9, 1.2], None, [3, 4], mode='linear', **grid('tf_crop_and_resize'))
batched_non_max_suppression(boxes, reshape(pair, [2, 3, 12]), 3, 0.1, 1.5)
  run('NonMaxSuppression', boxes, reshape(pair, [2, 3, 12]), [3], [0.1], [1.5])
lrn(pair, 1, 2.0, 0.5, 0.75, axis=1)
  run('LRN', pair, size=3, bias=2.0, alpha=1.5, beta=0.75)
space_to_depth(reshape(cube, [1, 3, 2, 4]), 2, 'NCHW')
  run('SpaceToDepth', reshape(cube, [1, 3, 2, 4]), blocksize=2)
depth_to_space(reshape(cube, [1, 8, 1, 3]), 2, 'NCHW', 'CRD')
  run('DepthToSpace', reshape(cube, [1, 8, 1, 3]), blocksize=2, mode='CRD')
strided_slice(y, [-9], [-9], [-1], axes=0)
  run('Slice', y, [-9], [-9], [0], [-1])
top_k(block % 3, 2, index_type=i64, axis=1, largest=false)[1]
  run('TopK', block % 3, [2], axis=1, largest=0, results=2)
gather_elements(block[0], j[:, :2] - 1)
  run('GatherElements', block[0], j[:, :2] - 1)
scatter_elements(cube[0], j - 1, x)
  run('ScatterElements', cube[0], j - 1, x)
scatter_elements(cube[0], j, x, 1, 'mul')
  run('ScatterElements', cube[0], j, x, axis=1, reduction='mul')
"""


def run(op: str, *inputs: Any, results: int = 1, **attributes: Any) -> Any:
    """The last result of one ONNX node. Lists of floats are f32."""
    arrays = {f"in{i}": np.array(x) for i, x in enumerate(inputs) if x is not None}
    feeds = {k: x.astype(np.float32) if x.dtype == np.float64 else x for k, x in arrays.items()}
    names = ["" if x is None else f"in{i}" for i, x in enumerate(inputs)]
    make = onnx.helper
    node = make.make_node(op, names, [f"out{i}" for i in range(results)], **attributes)
    constants = [onnx.numpy_helper.from_array(x, name) for name, x in feeds.items()]
    outputs = [make.make_empty_tensor_value_info(node.output[-1])]
    graph = make.make_graph([node], op, [], outputs, constants)
    model = make.make_model(graph, ir_version=10, opset_imports=[make.make_opsetid("", 21)])
    return ort.InferenceSession(model.SerializeToString()).run(None, {})[0]


def nchw(op: str, images: Any, *others: Any, **attributes: Any) -> Any:
    return run(op, np.transpose(images, [0, 3, 1, 2]), *others, **attributes).transpose(0, 2, 3, 1)


NAMES: dict[str, Any] = {
    "run": run,
    "nchw": nchw,
    "oihw": lambda filters: np.transpose(filters, [3, 2, 0, 1]),
    "grid": lambda mode: {"coordinate_transformation_mode": mode},
    "CEIL_AND_COUNT": {"ceil_mode": 1, "count_include_pad": 1},
}
