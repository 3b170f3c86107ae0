import pytest

from slimeneat.compute import device
from slimeneat.compute.device import Backend, choose_backend
from slimeneat.errors import InputError


@pytest.fixture
def machine(monkeypatch):
    def pretend(driver, torch=False, built=True, gpu=True):
        monkeypatch.setattr(device, "_has_nvidia_driver", lambda: driver)
        monkeypatch.setattr(device, "find_spec", lambda name: torch)
        monkeypatch.setattr("torch.backends.cuda.is_built", lambda: built)
        monkeypatch.setattr("torch.cuda.is_available", lambda: gpu)

    return pretend


@pytest.mark.parametrize(
    ("state", "cause"),
    [
        ({"driver": False, "torch": True}, "no NVIDIA driver"),
        ({"driver": True}, "pip install torch"),
        ({"driver": True, "torch": True, "built": False}, "built without CUDA"),
        ({"driver": True, "torch": True, "gpu": False}, "no CUDA GPU"),
    ],
)
def test_cuda_is_an_error_and_auto_advises_when_something_is_missing(machine, state, cause):
    machine(**state)
    with pytest.raises(InputError, match=cause):
        choose_backend("cuda")
    advice = []
    assert choose_backend("auto", advise=advice.append) == Backend("numba", "cpu")
    assert [cause in line for line in advice] == [True] * state["driver"]


def test_auto_takes_a_gpu_unless_numba_is_asked_for(machine):
    machine(driver=True, torch=True)
    assert choose_backend("auto") == choose_backend("cuda") == Backend("torch", "cuda")
    assert choose_backend("auto", "numba") == Backend("numba", "cpu")
    with pytest.raises(InputError, match="only on the CPU"):
        choose_backend("cuda", "numba")


def test_the_torch_back_end_without_torch_gives_the_install_command(machine):
    machine(driver=False)
    with pytest.raises(InputError, match="pip install torch"):
        choose_backend("cpu", "torch")
