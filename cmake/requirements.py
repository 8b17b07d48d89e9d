"""Tells the build backend what the package requires."""

import tomllib
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from typing import Any


def dynamic_metadata(settings: Mapping[str, Any], project: Mapping[str, Any]) -> dict[str, Any]:
    """The group `run`, with torch held to the minor version that the libraries link against."""
    run = tomllib.loads(Path("pyproject.toml").read_text())["dependency-groups"]["run"]
    major, minor = metadata.version("torch").split(".")[:2]
    others = [each for each in run if not each.startswith("torch")]
    return {"dependencies": [*others, f"torch=={major}.{minor}.*"]}


def dynamic_wheel(settings: Mapping[str, Any]) -> dict[str, bool]:
    """A source package leaves the choice of torch to whoever builds it."""
    return {"dependencies": True}
