from pathlib import Path

import numpy as np
import pytest

KERNELS = ["attention", "conv2d", "matmul"]


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "ci" / "kernels")


def kernelbench(results, *args, batch_size=2):
    from kernelbench.cli import main

    main([*args, f"--batch-size={batch_size}", f"--results={results}"])
    return np.load(results / "result.npy")


@pytest.mark.parametrize("kernel", KERNELS)
def test_numpy_agrees_with_the_reference(kernel):
    from kernelbench import inputs
    from minikernels import backend

    tensors = inputs.arguments(kernel, 2)
    got = getattr(backend.load("numpy"), kernel)(*tensors)
    expected = getattr(backend.load("reference"), kernel)(*tensors)
    assert expected.std() > 0.01
    np.testing.assert_allclose(got, expected, rtol=1e-5, atol=1e-5, strict=True)


def test_inputs_are_the_ones_that_the_goldens_were_made_from():
    from kernelbench import inputs

    assert (inputs.noise((3,), seed=1) * 2**24).tolist() == [5266942, -4032664, -4217768]


def test_it_times_the_kernel_and_keeps_few_outputs(tmp_path, capsys):
    assert kernelbench(tmp_path, "matmul", "--backend=numpy", batch_size=16).shape == (1000,)
    assert (tmp_path / "result.npy").stat().st_size < 10_000
    assert "items/s" in capsys.readouterr().out


def test_the_released_kernels_do_not_follow_a_change(tmp_path, monkeypatch):
    before = kernelbench(tmp_path, "matmul", "--backend=numpy")
    monkeypatch.delattr("minikernels.vectorised.Vectorised.matmul")
    released = kernelbench(tmp_path, "matmul", "--backend=numpy", "--released")
    np.testing.assert_allclose(released, before, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("flags", [[], ["--released"]])
def test_a_gpu_is_never_replaced_by_the_cpu(tmp_path, flags):
    kernelbench(tmp_path, "matmul", "--backend=numpy")
    with pytest.raises((RuntimeError, ValueError), match=r"only on the CPU|for the gpu"):
        kernelbench(tmp_path, "matmul", "--backend=numpy", "--device-type=gpu", *flags)
    assert not (tmp_path / "result.npy").exists()


def test_an_empty_batch_is_refused(tmp_path, capsys):
    with pytest.raises(SystemExit):
        kernelbench(tmp_path, "matmul", "--backend=numpy", batch_size=0)
    assert "1 or more, not 0" in capsys.readouterr().err
