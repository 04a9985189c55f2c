"""Packing along the last axis: the form in which hillclimbers and caches hold a point."""

import numpy as np
from numpy.typing import DTypeLike

from edakit.base import memory
from edakit.base.types import Numbers, Words


def n_words(n_bits: int) -> int:
    """Return how many words hold `n_bits`."""
    return (n_bits + 63) // 64


def pack(bits: Numbers, width: int | None = None) -> Words:
    """Pack zeros and ones into rows of `width` words, by default the fewest, padded with zeros."""
    packed = np.packbits(bits, axis=-1, bitorder="little")
    out = np.zeros((*bits.shape[:-1], 8 * (width or n_words(bits.shape[-1]))), np.uint8)
    out[..., : packed.shape[-1]] = packed
    return out.view(np.uint64)


def unpack(rows: Words, n: int, dtype: DTypeLike = np.int64) -> Numbers:
    """Return the first `n` bits of each row."""
    n_bytes = rows.size // rows.shape[-1] * n * np.dtype(dtype).itemsize
    memory.require(n_bytes, "unpacking the points", "use fewer at a time")
    return np.unpackbits(rows.view(np.uint8), axis=-1, count=n, bitorder="little").astype(dtype, copy=False)


def flip(rows: Words, which: Numbers, variables: Numbers) -> None:
    """Flip ``variables[i]`` in row ``which[i]``, in place. A bit named twice flips back."""
    np.bitwise_xor.at(rows, (which, variables >> 6), np.uint64(1) << (variables & 63).astype(np.uint64))


def to_keys(rows: Words) -> list[bytes]:
    """Return each row as a value that can be hashed."""
    keys: list[bytes] = rows.view(f"V{8 * rows.shape[1]}").ravel().tolist()
    return keys


def from_keys(keys: list[bytes], n: int) -> Words:
    """Undo `to_keys` for points of `n` variables."""
    return np.frombuffer(bytearray().join(keys), np.uint64).reshape(len(keys), n_words(n))
