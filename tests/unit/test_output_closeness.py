"""When an output is close enough to its reference, and what is said when it is not."""

import contextlib
import io
import os
import pickle
import tracemalloc
import zipfile

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchplan._formats.outputs import closeness
from benchplan._formats.outputs.arrays import ArrayError, read_outputs
from benchplan._formats.outputs.comparing import compare_all
from benchplan._judge.correctness import comparison_finding
from benchplan._model.outputs import Closeness
from tests.support.outputs import safetensors, save

BF16, E4M3, E5M2 = ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2
NAN, INF = np.nan, np.inf
ONES = {"y": np.ones(4, "f4")}


def compared(folder, against="computed", **allowed):
    with contextlib.ExitStack() as stack:
        sides = [read_outputs(folder / side, stack) for side in ("got", "wanted")]
        (row,) = compare_all(*sides, against, {"*": Closeness(**allowed)}, {})
    return row


@pytest.fixture
def verdict(tmp_path):
    def judge(got, wanted, against="computed", **allowed):
        save(tmp_path / "got/a.safetensors", {"y": got})
        save(tmp_path / "wanted/b.safetensors", {"y": wanted})
        finding = comparison_finding(compared(tmp_path, against, **allowed))
        return f"{finding.severity}: {finding.message}" if finding else "pass"

    return judge


@pytest.mark.parametrize(
    ("dtype", "near", "far"),
    [("f8", 1e-7, 3e-7), ("f4", 1e-5, 2e-5), ("f2", 1e-3, 2e-3), (BF16, 2**-6, 3 * 2**-7)],
)
def test_the_tolerance_follows_the_outputs_dtype(verdict, dtype, near, far):
    for wanted in (np.ones(3, dtype), np.ones(3, "f8")):
        assert verdict(np.array([1, 1 + near, 1], dtype), wanted) == "pass"
        assert verdict(np.array([1, 1 + far, 1], dtype), wanted).startswith("failure")


@pytest.mark.parametrize("dtype", [BF16, "f2", E4M3, E5M2, ml_dtypes.float8_e4m3fnuz])
def test_rounding_passes_and_being_15_percent_wrong_does_not(verdict, dtype):
    exact = np.random.default_rng(0).normal(size=50_000)
    assert verdict(exact.astype("f4").astype(dtype), exact) == "pass"
    assert verdict((1.15 * exact).astype(dtype), exact).startswith("failure")


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", BF16])
@pytest.mark.parametrize("spread", [1, 8])
def test_a_softmax_may_be_rounded_and_not_reversed_or_scaled(verdict, dtype, spread):
    powers = np.exp(spread * np.random.default_rng(0).random(200_000))
    exact = powers / powers.sum()
    honest = powers.astype("f4") / np.cumsum(powers.astype("f4"))[-1] if dtype != "f8" else exact
    assert verdict(honest.astype(dtype), exact) == "pass"
    for wrong in (exact[::-1], 1.05 * exact):
        assert verdict(wrong.astype(dtype), exact).startswith("failure")


@pytest.mark.parametrize("dtype", ["f4", BF16])
def test_a_small_product_may_cancel_and_a_mask_hides_no_error(verdict, dtype):
    a, b = np.random.default_rng(0).normal(size=(2, 256, 256)).astype(dtype).astype("f4") / 2**10
    exact, honest = a.astype("f8") @ b, (a @ b).astype(dtype)
    exact[0, 0] = honest[0, 0] = -(2.0**30)
    assert verdict(honest, exact) == "pass"
    assert verdict(honest.T.copy(), exact).startswith("failure")


def test_fp8_must_equal_a_reference_of_its_own_dtype(verdict):
    assert "is 1.875 and should be 2" in verdict(np.array([1.875], E4M3), np.array([2], E4M3))


def test_integers_are_exact_beyond_what_a_float_holds(verdict):
    large = np.array([2**62, 5])
    assert verdict(large, large) == "pass"
    assert f"at [0], is {2**62 + 1} and" in verdict(large + np.array([1, 0]), large)
    assert verdict(np.array([-128], "i1"), np.array([127], "i1"), atol=1).startswith("failure")
    assert verdict(np.array([3], "u1"), np.array([4], "i8"), atol=1) == "pass"
    assert verdict(np.array([True, True]), np.array([True, False])).startswith("failure")


def test_a_failure_names_the_share_and_the_worst_element(verdict):
    wanted = np.ones((300, 1000), "f4")
    got = wanted.copy()
    got[:30] = 1.5
    got[299, 998] = -7
    assert verdict(got, wanted, "golden") == (
        "failure: the output y differs from the golden in 30,001 of 300,000 elements (10%); "
        "the worst, at [299, 998], is -7.0 and should be 1.0"
    )


@pytest.mark.parametrize(
    ("got", "wanted", "allowed", "said"),
    [
        ([1, NAN, INF], [1, NAN, INF], {}, "pass"),
        ([1, 1, 1, 9], [1, 1, 1, 1], {"mismatch": 0.25}, "pass"),
        ([1, 1, 9, 9], [1, 1, 1, 1], {"mismatch": 0.25}, "(50%, where 25% may)"),
        (
            [1, 1, 9, NAN],
            [1, 1, 1, 1],
            {"mismatch": 0.5},
            "1 newly NaN or infinite); the worst, at [3]",
        ),
        ([1, 1, 1, INF], [1, 1, 1, 1], {"mismatch": 0.5, "rtol": 1}, "1 newly NaN"),
        ([1, 1], [1, NAN], {}, "is 1.0 and should be nan"),
        ([1, -INF], [1, INF], {}, "failure"),
        ([NAN], [NAN], {}, "error: the output y cannot be judged"),
        ([0, 0], [1e-9, 0], {}, "failure"),
        ([0, 0, NAN], [0, 5, NAN], {"atol": 10}, "failure: the output y is all zeros"),
        ([0, 0, 0], [0, 0, 5], {"mismatch": 0.5}, "failure: the output y is all zeros"),
        ([0, 0], [0, 0], {}, "pass"),
        ([INF, -INF, NAN], [INF, -INF, NAN], {}, "error: the output y cannot be judged"),
        ([1e-6, 0], [0, 0], {}, "pass"),
        ([2e-9], [1e-9], {}, "failure"),
        ([2e-9], [1e-9], {"atol": 1e-5}, "note: the output y is hardly judged"),
        ([2e-9], [1e-9], {"atol": 0}, "failure"),
        ([1.04], [1], {"rtol": 0.05}, "pass"),
        (2, 1, {}, "at [], is 2.0"),
        ([], [], {}, "pass"),
    ],
)
def test_special_values_and_overrides(verdict, got, wanted, allowed, said):
    assert said in verdict(np.array(got, "f4"), np.array(wanted, "f4"), **allowed)


@pytest.mark.parametrize(
    ("got", "wanted", "against"),
    [
        (np.ones((2, 2), "f4"), np.ones(4, "f4"), "computed"),
        (np.ones(1, "f4"), np.ones(4, "f4"), "computed"),
        (np.ones(4, "f4"), np.ones(4, BF16), "computed"),
        (np.ones(4, BF16), np.ones(4, "f2"), "computed"),
        (np.ones(4, "f4"), np.ones(4, "i8"), "computed"),
        (np.ones(4, BF16), np.ones(4, "f4"), "golden"),
        (np.ones(4, BF16), np.ones(4, "f4"), "control"),
    ],
)
def test_another_shape_or_dtype_fails(verdict, got, wanted, against):
    layout = f"{got.dtype} {list(got.shape)}"
    assert verdict(got, wanted, against).startswith(f"failure: the output y is {layout}, but")


@settings(max_examples=60)
@given(st.lists(st.integers(1, 7), min_size=1, max_size=4), st.randoms())
def test_any_file_and_memory_order_finds_the_same_element(tmp_path_factory, shape, random):
    folder = tmp_path_factory.mktemp("orders")
    wanted = np.arange(1, np.prod(shape) + 1, dtype="f4").reshape(shape)
    got, index = wanted.copy(), [random.randrange(length) for length in shape]
    got[tuple(index)] = -1
    for side, array in (("got", got), ("wanted", wanted)):
        array = array.astype(random.choice("<>") + "f4", order=random.choice("CF"))
        name = random.choice(["y.npy", "any.npz"])
        save(folder / side / name, array if name == "y.npy" else {"y": array})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(closeness, "_BLOCK", 5)
        patch.setattr(closeness, "_RUN", random.choice([2, 4, 10]))
        found = compared(folder).difference
    assert (found.count, found.worst.index, found.largest) == (1, index, wanted.size)


@pytest.mark.parametrize("name", ["y.npz", "y.safetensors"])
def test_no_array_is_held_whole(tmp_path, name):
    wanted = np.zeros(2**22, "f8")
    save(tmp_path / "wanted" / name, {"y": wanted})
    save(tmp_path / "got/y.npy", np.ones(wanted.size, BF16))
    tracemalloc.start()
    try:
        assert compared(tmp_path).difference.count == wanted.size
        assert tracemalloc.get_traced_memory()[1] < wanted.nbytes / 4
    finally:
        tracemalloc.stop()


def test_bfloat16_is_recognised_in_a_file_of_numpy(tmp_path):
    save(tmp_path / "got/y.npy", np.array([1, 2], BF16))
    save(tmp_path / "wanted/all.safetensors", {"y": np.array([1, 3], BF16)})
    assert compared(tmp_path, "golden").difference.worst.got == "2"


class MakesFolder:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


def written(write, *args, **arrays):
    stream = io.BytesIO()
    write(stream, *args, **arrays)
    return stream.getvalue()


def like_torch_save(stream):
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("y/data.pkl", pickle.dumps(MakesFolder()))


WHOLE = safetensors(ONES)
BAD_FILES = [
    ("y.safetensors", b"", "cut off after 0 bytes"),
    ("y.safetensors", WHOLE[:30], "cut off after 30 bytes, inside its header"),
    ("y.safetensors", WHOLE[:-1], f"{len(WHOLE) - 1} bytes, where its header describes"),
    ("y.safetensors", WHOLE + b"more", "where its header describes"),
    ("y.safetensors", (2**62).to_bytes(8, "little") + WHOLE[8:], "over the limit of 16,777,216"),
    ("y.safetensors", WHOLE.replace(b"{", b"[", 1), "not a whole safetensors file"),
    ("y.safetensors", WHOLE.replace(b'"y"', b'"\xff"'), "not a whole safetensors file"),
    ("y.safetensors", safetensors(ONES, dtype="F4"), "unknown dtype 'F4'"),
    ("y.safetensors", safetensors(ONES, shape=[-2, -2]), "no array has the shape"),
    ("y.safetensors", safetensors(ONES, shape=[2**40]), "over the limit"),
    ("y.safetensors", safetensors(ONES, shape=[2]), "offsets of 'y' do not fit"),
    ("y.safetensors", pickle.dumps(MakesFolder()), "it is a pickle"),
    ("y.safetensors", written(like_torch_save), "it is a pickle"),
    ("y.safetensors", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ("y.npy", pickle.dumps(MakesFolder()), "it is a pickle"),
    ("y.npy", written(np.save, np.array([MakesFolder()])), "it is a pickle"),
    ("y.npy", written(np.save, np.ones(4))[:-1], "cut off after 159 of 160 bytes"),
    ("y.npy", written(np.save, np.array(["text"])), "values of type <U4"),
    ("y.npy", written(np.save, np.ones(4, E4M3)), "which 8-bit float"),
    ("y.npy", written(np.save, np.ones(4, E5M2)), "which 8-bit float"),
    ("y.npz", written(np.savez, y=np.array([MakesFolder()])), "it is a pickle"),
    ("y.npz", written(like_torch_save), "it is a pickle"),
    ("y.npz", written(np.savez, **ONES)[:-30], "not a whole archive"),
    ("y.pt", written(like_torch_save), "it is a pickle"),
]


@pytest.mark.parametrize(("name", "content", "cause"), BAD_FILES, ids=range(len(BAD_FILES)))
def test_a_bad_file_is_named_with_its_cause_and_a_remedy(
    tmp_path, monkeypatch, name, content, cause
):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "got" / name, content)
    with pytest.raises(ArrayError) as refusal:
        compared(tmp_path)
    message = str(refusal.value)
    assert message.startswith(f"{tmp_path}/got/{name}: ") and cause in message
    assert "; write it " in message and not (tmp_path / "unpickled").exists()


def test_damage_deep_inside_an_archive_is_noticed(tmp_path):
    content = bytearray(written(np.savez, y=np.ones(100_000)))
    content[400_000] ^= 1
    save(tmp_path / "got/y.npz", bytes(content))
    save(tmp_path / "wanted/y.npy", np.ones(100_000))
    with pytest.raises(ArrayError, match=r"got/y\.npz: it cannot be read \(Bad CRC"):
        compared(tmp_path)
