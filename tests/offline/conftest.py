"""tests/test_offline.py runs these files, under scripts/offline."""

from pathlib import Path

import pytest


@pytest.fixture(scope="session", autouse=True)
def _only_loopback():
    routes = Path("/proc/net/route").read_text().splitlines()[1:]
    if {route.split()[0] for route in routes} != {"lo"}:
        pytest.exit("these tests run only under scripts/offline", returncode=1)
