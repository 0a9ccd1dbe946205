"""Which release this is, and where its shim lies.

The package is in scripts/ of a source tree, or installed in LIBDIR/mcxt/.  No path is written into
it, so an installed tree may be staged or moved.
"""

from pathlib import Path

VERSION = "0.2.0"  # tests/install/install.sh holds it to configure's

_HOME = Path(__file__).resolve().parents[1]
_IS_SOURCE_TREE = _HOME.name == "scripts"

SHIM = (_HOME.parent / "build" if _IS_SOURCE_TREE else _HOME.parent) / "libmcxtshim.so"
HOW_TO_GET_SHIM = "run scripts/build first" if _IS_SOURCE_TREE else "install mcxt again"
