"""Things that a test needs from the machine."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"


def find_program(name):
    return shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin:/usr/local/sbin")


def need(thing, reason=""):
    """Skip the test unless the thing is there, or fail it in CI, where everything must be.

    A string names a program, whose path is returned. A `Path` must exist. Anything else must be
    true.
    """
    if isinstance(thing, str):
        found = find_program(thing) or (os.path.isabs(thing) and os.path.exists(thing) and thing)
    else:
        found = (thing.exists() and thing) if isinstance(thing, Path) else thing
    if found:
        return found
    message = f"Needs {reason or thing}."
    if os.environ.get("CI") == "true":
        pytest.fail(message, pytrace=False)
    pytest.skip(message, allow_module_level=True)
