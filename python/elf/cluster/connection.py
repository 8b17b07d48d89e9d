"""Joining a Ray cluster, or starting one that only this user on this machine can reach."""

import contextlib
import logging
import os
import re
import secrets
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Iterator
from unittest import mock

import ray
from ray._private import ray_constants, services
from ray._private.authentication_test_utils import reset_auth_token_state
from ray._private.node import Node
from ray.job_config import JobConfig

from elf._native import Error

CONNECT_SECONDS = 10


@contextlib.contextmanager
def connect(address: str, cpus: int) -> Iterator[None]:
    """`local` starts a cluster of `cpus` CPUs. A script's own connection is used, and left open."""
    local = address.lower() == "local"
    if ray.is_initialized():
        if address != "auto":
            raise Error(f"this process is connected to Ray, so ray must be 'auto', not '{address}'")
        yield
        return
    with contextlib.ExitStack() as stack:
        if local:
            stack.enter_context(private())
        stack.callback(ray.shutdown, wait_for_processes=True)
        try:
            with _sigterm_kept(), contextlib.nullcontext() if local else _impatient(address):
                ray.init(
                    "local" if local else address,
                    num_cpus=cpus if local else None,
                    logging_level=logging.ERROR,
                    # Otherwise workers import from the current folder, even if this process won't.
                    job_config=JobConfig(_client_job=sys.flags.safe_path),
                )
        except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
            raise Error(f"cannot use the Ray cluster '{address}': {error}") from None
        yield


@contextlib.contextmanager
def private() -> Iterator[None]:
    """Nodes that start in this block listen on loopback, want a new token, and call nobody."""
    with contextlib.ExitStack() as stack:
        settings = {
            # Despite its name, this is what keeps Ray to loopback on any system.
            ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_USAGE_STATS_ENABLED": "0",
            # Only this user can enter it, and so reach the object store's socket.
            "RAY_TMPDIR": stack.enter_context(
                tempfile.TemporaryDirectory(prefix="elf-", ignore_cleanup_errors=True)
            ),
            "RAY_worker_niceness": "0",  # As the games have without Ray.
        }
        stack.callback(reset_auth_token_state)
        stack.enter_context(mock.patch.dict(os.environ, settings))
        reset_auth_token_state()
        stack.enter_context(mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False))
        # Even with the dashboard and usage reports turned off, this server would ask the clouds'
        # metadata addresses where it runs. Ray has no setting that leaves it out.
        stack.enter_context(mock.patch.object(Node, "start_api_server"))
        stack.enter_context(mock.patch.object(Node, "start_monitor"))  # The autoscaler.
        yield


@contextlib.contextmanager
def _impatient(address: str) -> Iterator[None]:
    """Ray would try a wrong address for ten minutes, and heed no signal meanwhile."""
    if not re.fullmatch(r"auto|[^/]+:[0-9]{1,5}", address):
        raise ValueError("the address must be HOST:PORT, auto or local")
    host, _, port = str(services.canonicalize_bootstrap_address(address)).rpartition(":")
    socket.create_connection((host.strip("[]"), int(port)), CONNECT_SECONDS).close()
    with mock.patch.object(ray_constants, "NUM_REDIS_GET_RETRIES", 1):
        yield


@contextlib.contextmanager
def _sigterm_kept() -> Iterator[None]:
    """Ray installs a handler that would outlast it."""
    usual = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, usual)
