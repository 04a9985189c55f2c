"""``python -m edakit``."""

from edakit.cli import main

raise SystemExit(main())
