"""Problems in files."""

from edakit.io.reading import FORMATS, read
from edakit.io.tokens import FormatError

__all__ = ["FORMATS", "FormatError", "read"]
