"""As much of PyTorch as our clock uses, on cuda_stand_in.c. A workload imports it as `torch`."""

import contextlib
import ctypes
from types import SimpleNamespace

int8 = "int8"
_CYCLES_A_MICROSECOND = 1980
_runtime = ctypes.CDLL("libcuda.so.1")
_runtime.cudaGetErrorString.restype = ctypes.c_char_p
_pointer = ctypes.c_void_p
_streams, _inferring = [0], [False]


def work(microseconds):
    _runtime.work(ctypes.c_double(microseconds))


def kernel(microseconds, device=0, stream=0):
    _runtime.kernel(ctypes.c_double(microseconds), device, _pointer(stream))


def join(waiting, other):
    _runtime.join(_pointer(waiting), _pointer(other))


fault, flush_count, is_idle = _runtime.fault, _runtime.flush_count, _runtime.is_idle


def _checked(code):
    if code:
        raise RuntimeError(f"CUDA error: {_runtime.cudaGetErrorString(code).decode()}")


def _filled(kind, function, *before):
    value = kind()
    _checked(function(*before, ctypes.byref(value)))
    return value


def _has_context(index):
    return bool(_filled(ctypes.c_int, _runtime.cuDevicePrimaryCtxGetState, index, None).value)


@contextlib.contextmanager
def _device(index):
    before = _filled(ctypes.c_int, _runtime.cudaGetDevice)
    _runtime.cudaSetDevice(index)
    yield
    if _has_context(before.value):  # As PyTorch, which makes no context on its way back.
        _runtime.cudaSetDevice(before)


def _on(index, function, *arguments):
    with _device(index):
        _checked(function(*arguments))


class _Stream:
    def __init__(self, index):
        self.device_index = index

    def wait_event(self, event):
        _on(self.device_index, _runtime.cudaStreamWaitEvent, None, event.handle, 0)


class _Event:
    def __init__(self, enable_timing):
        assert enable_timing
        self.handle = None

    def record(self, stream):
        with _device(stream.device_index):
            self.handle = self.handle or _filled(_pointer, _runtime.cudaEventCreate)
            _checked(_runtime.cudaEventRecord(self.handle, None))

    def query(self):
        return not _runtime.cudaEventQuery(self.handle)

    def elapsed_time(self, end):
        milliseconds = ctypes.c_float()
        _checked(_runtime.cudaEventElapsedTime(ctypes.byref(milliseconds), self.handle, end.handle))
        return milliseconds.value


@contextlib.contextmanager
def _stream(number):
    _streams.append(number)
    yield
    _streams.pop()


def _sleep(cycles):
    _runtime.spin(ctypes.c_double(cycles / _CYCLES_A_MICROSECOND), _pointer(_streams[-1]))


@contextlib.contextmanager
def inference_mode(mode=True):
    _inferring.append(mode)
    yield
    _inferring.pop()


def empty(size, dtype, device):
    index, is_inference = int(device.removeprefix("cuda:")), _inferring[-1]

    def zero():
        if is_inference and not _inferring[-1]:
            raise RuntimeError("Inplace update to inference tensor outside InferenceMode")
        _on(index, _runtime.cudaMemsetAsync, None, 0, ctypes.c_size_t(size), None)

    return SimpleNamespace(zero_=zero)


_C = SimpleNamespace(_cuda_hasPrimaryContext=_has_context)
cuda = SimpleNamespace(
    Event=_Event,
    Stream=lambda: 1,
    current_stream=_Stream,
    device=_device,
    device_count=lambda: 2,
    is_initialized=lambda: _has_context(0) or _has_context(1),
    synchronize=lambda index=0: _on(index, _runtime.cudaDeviceSynchronize),
    stream=_stream,
    _sleep=_sleep,
)
