"""Feeds, fetches, errors and threads."""

import gc
import os
import signal
import sys
import threading
import time
import tracemalloc
import types
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
import runnel

DTYPES = dict(
    zip(
        ["f16", "f32", "f64", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "bool"],
        ["f2", "f4", "f8", "i1", "i2", "i4", "q", "u1", "u2", "u4", "Q", "?"],
    )
)
ENDLESS = """input n: i32[]; var count = 0
def more(i) { return i != n }
def step(i) { return (i + 1) % 100 }
last = with_dependencies(while_loop(more, step, [0]), assign_add(count, 1))"""


def session_of(source, **options):
    return runnel.Session(runnel.parse(source), **options)


@pytest.fixture
def doubling():
    return session_of("input x: f32[n, m]; y = x * 2; z = reduce_sum(y); output y, z")


class Foreign:
    """Another library's tensor, which shows nothing but DLPack."""

    def __init__(self, inner):
        self.__dlpack__, self.__dlpack_device__ = inner.__dlpack__, inner.__dlpack_device__


def test_fetches_are_a_list_a_name_or_the_outputs(doubling):
    feeds = {"x": np.ones((1, 2), np.float32)}
    y, z = doubling.run(["y", "z"], feeds)
    assert (y.tolist(), y.dtype, z.shape, z) == ([[2, 2]], np.float32, (), 4)
    assert doubling.run("z", types.MappingProxyType(feeds)) == 4
    assert [result.shape for result in doubling.run(feeds=feeds)] == [(1, 2), ()]
    assert doubling.run(iter(["z"] * 20), feeds) == [4] * 20


@pytest.mark.parametrize("name", DTYPES)
def test_each_dtype_comes_back(name):
    x = np.array([[0, 1, 1]], DTYPES[name])
    y = session_of(f"input x: {name}[n, 3]; y = transpose(x)").run("y", {"x": x})
    np.testing.assert_array_equal(y, x.T, strict=True)


def test_every_layout_gives_the_same_answer(doubling):
    x = np.arange(12, dtype=np.float32).reshape(3, 4)
    unaligned = np.frombuffer(b"\0" + x.tobytes(), np.float32, offset=1).reshape(3, 4)
    arrays = [x.T, x[::-1, ::2], x.astype(">f4"), unaligned, np.broadcast_to(x[0], (2, 4)), x[:0]]
    for given in [*arrays, x.view(np.recarray)]:
        np.testing.assert_array_equal(doubling.run("y", {"x": given}), np.asarray(given) * 2)
    for given in x, x.T:
        np.testing.assert_array_equal(doubling.run("y", {"x": Foreign(given)}), given * 2)


def test_numbers_take_the_inputs_dtype_if_it_holds_them():
    session = session_of("input k: u8[]; input h: bf16[n]; y = k + 1; z = cast(h, f32)")
    assert session.run("y", {"k": 3}) == 4
    assert session.run("z", {"h": [1.5, 2]}).tolist() == [1.5, 2]
    for bad in 300, 1.5, -1, "a", None, [[1], [2, 3]], np.ma.array([1], mask=True):
        with pytest.raises(runnel.Error, match="'k'"):
            session.run("y", {"k": bad})


@pytest.mark.parametrize(
    ("dtype", "numbers"), [("u64", [2**63 + 1, 1]), ("i64", [[-(2**53) - 1], [2.0]])]
)
def test_large_integers_are_not_rounded(dtype, numbers):
    session = session_of(f"input x: {dtype}[...]; y = x + 0")
    assert session.run("y", {"x": numbers}).tolist() == numbers
    for bad in [2**63 + 1, -1], [2**62 + 1, 0.5], [2**62 + 1, float("nan")]:
        with pytest.raises(runnel.Error, match="'x'"):
            session.run("y", {"x": bad})


def test_many_feeds():
    names = [f"x{i}" for i in range(30)]
    session = session_of(f"input {', '.join(names)}: i32[]; y = {' + '.join(names)}")
    assert session.run("y", dict(zip(names, range(30)))) == sum(range(30))


def test_nothing_is_copied_in_or_out(doubling):
    x = np.ones((1024, 1024), np.float32)
    x.flags.writeable = False
    tracemalloc.start()
    results = [doubling.run("y", {"x": given}) for given in (x, Foreign(x))]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 10  # NumPy reports its allocations, and runnel's are not counted
    assert not np.shares_memory(*results)
    assert all(y.flags.writeable and not y.flags.owndata for y in results)


def test_bf16_is_a_tensor():
    session = session_of("input x: bf16[n]; y = x * 2")
    y = session.run("y", {"x": np.array([1, 1.5], ml_dtypes.bfloat16)})
    assert (y.dtype, y.shape, y.device) == ("bf16", (2,), "/device:CPU:0")
    assert np.asarray(y).tolist() == [2, 3]
    loans = [y.__dlpack__(), y.__dlpack__(max_version=(1, 0))]
    assert ['"dltensor"' in repr(loan) for loan in loans] == [True, False]
    again = session.run("y", {"x": Foreign(y)})
    del session, y, loans
    gc.collect()
    assert again.numpy().tolist() == [4, 6]


def test_tensors_stay_on_a_gpu():
    session = session_of("input x: f32[n]; y = x + 1", sim_gpus=1, disable="none")
    x = session.to_device(np.zeros(3, np.float32), "/GPU:0")
    for _ in range(2):
        x = session.run("y", {"x": x}, device="/GPU:0")
    session.close()
    assert (x.device, x.numpy().tolist()) == ("/device:GPU:0", [2, 2, 2])
    with pytest.raises(runnel.Error, match="simulated"):
        x.__dlpack__()


@pytest.mark.skipif("CUDA_DOUBLES_RELEASE" not in os.environ, reason="needs scripts/with-doubles")
def test_cuda_tensors_cross_by_dlpack():
    session = session_of("input x: f32[n]; y = x + 1", disable="none")
    y = session.run("y", {"x": [1, 2]}, device="/GPU:0")
    assert y.__dlpack_device__() == (2, 0)
    foreign = Foreign(y)
    assert not [c for c in session.explain("y", {"x": foreign}).copies if c["tensor"] == "x"]
    assert session.run("y", {"x": foreign}).tolist() == [3, 4]


def test_failures_say_why_and_leave_the_session_usable(doubling):
    x = np.ones((1, 1), np.float32)
    for fetch, feeds, status, part in [
        ("yy", {"x": x}, "not_found", "did you mean 'y'"),
        ("y", {}, "invalid_argument", "'x'"),
        ("y", {"x": x.astype(float)}, "invalid_argument", "f64"),
        ("y", {"x": x.astype(complex)}, "invalid_argument", "complex128"),
        ("y", {"x": x.reshape([1] * 9)}, "limit_exceeded", "rank"),
    ]:
        with pytest.raises(runnel.Error, match=part) as failure:
            doubling.run([fetch], feeds)
        assert failure.value.status == status
    for arguments in ([1], {"x": x}), (["y"], {1: x}), ({"x": x},), (["y"], {}, 1):
        with pytest.raises(TypeError):
            doubling.run(*arguments)
    for call in doubling.run, doubling.explain, doubling.profile:
        for unnamed in x, [x]:
            with pytest.raises(TypeError, match="the feeds must be a dict"):
                call("y", unnamed)
    assert doubling.run({"z": doubling.graph.find("z")}, {"x": x}) == [2]
    with pytest.raises(ValueError, match="NUL"):
        doubling.run(["y\0z"], {"x": x})
    assert doubling.run("z", {"x": x}) == 2
    doubling.close()
    with pytest.raises(runnel.Error, match="closed"):
        doubling.run("z", {"x": x})


def test_no_reference_is_kept_or_lost():
    session = session_of("input feed: f32[n, m]; fetch = -feed")
    name, fetch, x = "FEED".lower(), "FETCH".lower(), np.ones((2, 2), np.float32)
    values = [x, x.T, Foreign(x), x.astype(float), [[1]]]
    before = [sys.getrefcount(item) for item in (fetch, name, *values)]
    for value in values * 10:
        try:
            session.run([fetch] * 9, {name: value})
        except runnel.Error:
            assert value is values[3]
    del value
    gc.collect()
    assert [sys.getrefcount(item) for item in (fetch, name, *values)] == before


def test_threads_share_a_session(doubling):
    def total(n):
        return doubling.run("z", {"x": np.full((n % 5 + 1, 8), n, np.float32)})

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(total, range(400))) == [n * 16 * (n % 5 + 1) for n in range(400)]


def test_python_goes_on_during_a_run():
    session = session_of(ENDLESS)
    with ThreadPoolExecutor(1) as pool:
        endless = pool.submit(session.run, "last", {"n": -1})
        while not endless.done():
            time.sleep(0.01)
            session.cancel()
    assert endless.exception().status == "cancelled"


def test_a_timeout_and_ctrl_c_stop_a_run():
    session = session_of(ENDLESS)
    with pytest.raises(runnel.Error) as failure:
        session.run("last", {"n": -1}, timeout=0.01)
    assert failure.value.status == "deadline_exceeded"
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
        session.run("last", {"n": -1})
    assert session.get_variable("count") == 0
    assert session.run("last", {"n": 7}, timeout=60) == 7
