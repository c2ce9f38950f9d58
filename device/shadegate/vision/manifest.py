"""The manifest of the third-party models. Reading it needs none of the libraries that run them."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Any


@cache
def manifest() -> dict[str, Any]:
    """The manifest that was installed with this release."""
    return tomllib.loads((files("shadegate.models") / "manifest.toml").read_text("utf-8"))
