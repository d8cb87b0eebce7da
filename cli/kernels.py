"""Where Numba keeps the compiled kernels."""

import os
import sys
import zlib
from pathlib import Path

_INSTALL = Path(__file__).resolve().parent.parent


def kernel_cache(data: Path) -> Path:
    """Prefer the user's cache folder, so that a new data folder does not compile again."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return Path(chosen)
    # A folder for each install makes "empty" mean "this start compiles".
    name = f"kernels-{zlib.crc32(os.fsencode(f'{_INSTALL} {sys.version}')):08x}"
    folder = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "shoal", name)
    try:
        if folder.is_absolute():  # It is not if the user has no home.
            folder.mkdir(0o700, parents=True, exist_ok=True)
    except OSError:
        pass
    return folder if os.access(folder, os.W_OK) else data / "cache" / name


def is_compiled(cache: Path) -> bool:
    return any(cache.glob("*/*.nbi"))
