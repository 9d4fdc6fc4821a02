"""Named arrays as bytes, in the safetensors format. Nothing is pickled."""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from pydantic_core import from_json, to_json

from service.learning.jit import Arrays


def pack(arrays: Arrays) -> bytes:
    """As `safetensors.numpy.save`, which takes twice as long over small arrays."""
    laid_out = {name: np.ascontiguousarray(a, _stored_as(a.dtype)[0]) for name, a in arrays.items()}
    tensors = {
        name: safetensors.TensorSpec(
            dtype=_stored_as(array.dtype)[1],
            shape=array.shape,
            data_ptr=array.ctypes.data,
            data_len=array.nbytes,
        )
        for name, array in laid_out.items()
    }
    return bytes(safetensors.serialize(tensors))


@cache
def _stored_as(kind: np.dtype[Any]) -> tuple[np.dtype[Any], str]:
    return kind.newbyteorder("<"), kind.name


def unpack(data: bytes) -> dict[str, NDArray[Any]]:
    return safetensors.numpy.load(data)


def of_texts(texts: Sequence[str]) -> NDArray[np.uint8]:
    return np.frombuffer(to_json(texts), np.uint8)


def texts_of(array: NDArray[Any]) -> list[str]:
    return list(from_json(array.tobytes(), cache_strings=False))


def pack_each(groups: Mapping[str, Arrays | None]) -> bytes:
    """Many small groups of arrays, each with a name."""
    packed = {name: pack(arrays) for name, arrays in groups.items() if arrays is not None}
    edges = np.cumsum([0, *map(len, packed.values())])
    data = np.frombuffer(b"".join(packed.values()), np.uint8)
    return pack({"names": of_texts(list(packed)), "edges": edges, "data": data})


def unpack_each(data: bytes) -> dict[str, Arrays | None]:
    whole = unpack(data)
    spans = zip(texts_of(whole["names"]), pairwise(whole["edges"].tolist()), strict=True)
    return {name: unpack(whole["data"][start:end].tobytes()) for name, (start, end) in spans}
