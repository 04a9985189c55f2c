"""Problems in files."""

from edakit.io.reading import FORMATS, read
from edakit.io.tokens import FormatError
from edakit.io.uai import read_evidence

__all__ = ["FORMATS", "FormatError", "read", "read_evidence"]
