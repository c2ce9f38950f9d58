"""Read the tensors of a .pth file in PyTorch's older format, without running anything in it."""

import pickle
from collections import OrderedDict
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np

from shadegate.arrays import Array

HEADER_PICKLES = 3  # a magic number, the format's version, and the saving machine's type sizes


class _Storage(NamedTuple):
    key: str
    dtype: str


class _Tensor(NamedTuple):
    storage: _Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in elements


# A pickle can call whatever it names, so it may name only these, which build plain data.
_STAND_INS = {
    "collections.OrderedDict": OrderedDict,
    "torch.FloatStorage": "<f4",
    "torch.LongStorage": "<i8",
    "torch._utils._rebuild_tensor_v2": lambda *arguments: _Tensor(*arguments[:4]),
}


class _DataUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if f"{module}.{name}" not in _STAND_INS:
            raise pickle.UnpicklingError(f"{module}.{name} is no part of a state dict")
        return _STAND_INS[f"{module}.{name}"]

    def persistent_load(self, saved: Any) -> _Storage:
        _, dtype, key, *_ = saved
        return _Storage(key, dtype)


def read_state_dict(content: bytes) -> dict[str, Array]:
    file = BytesIO(content)
    *_, tensors, keys = (_DataUnpickler(file).load() for _ in range(HEADER_PICKLES + 2))
    dtypes = {tensor.storage.key: np.dtype(tensor.storage.dtype) for tensor in tensors.values()}
    storages = {}
    for key in keys:
        count = int.from_bytes(file.read(8), "little")
        storages[key] = np.frombuffer(file.read(count * dtypes[key].itemsize), dtypes[key])
    return {name: _view(tensor, storages[tensor.storage.key]) for name, tensor in tensors.items()}


def _view(tensor: _Tensor, storage: Array) -> Array:
    strides = [stride * storage.itemsize for stride in tensor.strides]
    offset = tensor.offset * storage.itemsize
    return np.ndarray(tensor.shape, storage.dtype, storage, offset, strides)
