"""Where the programs are, and how to start them and wait for them."""

import contextlib
import os
import random
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

PROJECT = Path(__file__).resolve().parents[3]
PROGRAMS = Path(os.environ.get("BRANCHLINE_PROGRAMS", PROJECT / "target/debug"))
# Reached only by a failing test, so it can allow for a machine under any load.
PATIENCE_SECONDS = 90

Environment = Mapping[str, str]
T = TypeVar("T")

_GIVEN: set[int] = set()


def wait_for(what: str, look: Callable[[], T | None]) -> T:
    """What `look` returns, once that is true."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (seen := look()):
        if time.monotonic() > deadline:
            raise AssertionError(f"Gave up waiting for {what}.")
        time.sleep(0.03)
    return seen


def free_port() -> int:
    """Below the ports that the kernel hands out, and apart from other workers'."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw")) % 8
    while True:
        port = 8000 + worker * 250 + random.randrange(250)
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            if port not in _GIVEN:
                _GIVEN.add(port)
                return port


def accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def running(
    command: Sequence[str | Path], environment: Environment, log: Path
) -> Iterator["subprocess.Popen[bytes]"]:
    """A process in a group of its own, which ends with all that it started."""
    with log.open("ab") as errors:
        process = subprocess.Popen(
            command,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=errors,
            stderr=errors,
            start_new_session=True,
        )
    with process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
