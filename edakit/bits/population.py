"""A population stored by variable, with one bit for each individual."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from edakit.base import halt, memory
from edakit.base.storage import Storable
from edakit.base.types import Bits, Integers, Numbers, Words
from edakit.bits.rows import n_words, pack, unpack
from edakit.bits.simd import load_kernels

if TYPE_CHECKING:
    from edakit.bits import _packed
else:
    _packed = load_kernels("edakit.bits._packed")


def kernel_seed(rng: np.random.Generator) -> int:
    """Draw the seed from which a kernel makes its own random bits."""
    return int(rng.bit_generator.random_raw())


def row_width(size: int) -> int:
    """Return the words that hold a variable of `size` individuals: whole vectors, unless they are few."""
    width = max(n_words(size), 1)
    return width if width <= 4 else (width + 7) // 8 * 8


@dataclass(frozen=True, eq=False)
class Population(Storable):
    """Points of ``n`` bits each.

    Bit ``i`` of ``words[v]`` is variable ``v`` of individual ``i``, so counting is a popcount of ANDs
    and a selection is a mask. Bits beyond `size` are arbitrary.
    """

    words: Words
    size: int

    @classmethod
    def zeros(cls, size: int, n: int) -> Self:
        """Allocate `size` points."""
        halt.check()
        width = row_width(size)
        memory.require(8 * (n * width + size), f"a population of {size} x {n} bits", "use fewer points")
        return cls(np.zeros((n, width), np.uint64), size)

    @classmethod
    def random(cls, size: int, n: int, rng: np.random.Generator) -> Self:
        """Draw `size` points uniformly."""
        population = cls.zeros(size, n)
        _packed.fill_random(population.words.ravel(), kernel_seed(rng))
        return population

    @classmethod
    def from_rows(cls, rows: Words, n: int) -> Self:
        """Transpose points that are packed one to a row."""
        population = cls.zeros(len(rows), n)
        _packed.transpose(rows, population.words)
        return population

    @classmethod
    def from_bits(cls, bits: Numbers) -> Self:
        """Pack a checked matrix of zeros and ones, one point to a row."""
        if len(bits) == 1:
            return cls(bits.T.astype(np.uint64), 1)
        return cls.from_rows(pack(bits), bits.shape[1])

    def _contents(self) -> dict[str, Any]:
        return {"rows": self.rows(), "n": self.n}

    @classmethod
    def _from_contents(cls, **contents: Any) -> Self:
        rows, n = np.ascontiguousarray(contents["rows"], np.uint64), contents["n"]
        if rows.shape[1:] != (n_words(n),):
            raise ValueError("the points do not have their length")
        return cls.from_rows(rows, n)

    @property
    def n(self) -> int:
        """The number of variables."""
        return len(self.words)

    def rows(self) -> Words:
        """Return the points packed one to a row, padded with zeros."""
        rows = np.zeros((self.size, n_words(self.n)), np.uint64)
        _packed.transpose(self.words, rows)
        return rows

    def to_array(self) -> Integers:
        """Return the points as a matrix of zeros and ones."""
        return unpack(self.rows(), self.n)

    def mask(self, chosen: Numbers) -> Words:
        """Pack one flag for each individual (along the last axis) like a variable."""
        return pack(chosen, self.words.shape[1])

    def count_ones(self) -> Integers:
        """Return how many individuals have a 1, for each variable."""
        counts = np.empty(self.n, np.int64)
        _packed.count_ones(self.words, self.size, counts)
        return counts

    def diversity(self) -> float:
        """Return the chance that two individuals, drawn with replacement, differ in a given bit."""
        return _packed.diversity(self.words, self.size)

    def point(self, individual: int) -> Bits:
        """Return the bits of one individual."""
        return self.words.view(np.uint8)[:, individual >> 3] >> np.uint8(individual & 7) & np.uint8(1)

    def flipped_towards(self, individual: int) -> "Population":
        """Return the points, each inverted if it differs from the given one in more than half its bits."""
        distances = np.zeros(self.size, np.int64)
        for start in range(0, self.n, 4096):  # in pieces, to need no second copy
            rows = Population(self.words[start : start + 4096], self.size).rows()
            distances += np.bitwise_count(rows ^ rows[individual]).sum(axis=1, dtype=np.int64)
        return Population(self.words ^ self.mask(2 * distances > self.n), self.size)

    def head(self, size: int) -> "Population":
        """Return the first `size` individuals."""
        return Population(np.ascontiguousarray(self.words[:, : row_width(size)]), size)

    def take(self, individuals: Integers) -> "Population":
        """Return copies of the given individuals."""
        return Population.from_rows(self.rows()[individuals], self.n)

    def extended(self, other: "Population", individuals: Integers) -> "Population":
        """Return these points followed by some of `other`, written into the spare bits if they fit."""
        size = self.size + len(individuals)
        words = self.words
        if row_width(size) > words.shape[1]:
            words = Population.zeros(size, self.n).words
            words[:, : self.words.shape[1]] = self.words
        _packed.copy_columns(other.words, individuals, words, self.size)
        return Population(words, size)
