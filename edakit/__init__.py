"""Fast optimisation of functions of discrete variables with probabilistic models."""

from importlib.util import find_spec as _find_spec

import lazy_loader as _lazy

from edakit.base.version import VERSION as __version__

if _find_spec("edakit.base._grouping") is None:
    raise ImportError(
        "this edakit is a source folder without its compiled modules; "
        "install it with pip, and start Python outside the checkout or with -P"
    )

# The stub beside this file lists the names. Each is imported when it is first used.
__getattr__, __dir__, __all__ = _lazy.attach_stub(__name__, __file__)
__all__ += ["__version__"]
