#!/usr/bin/python3
"""Stands in for systemctl and loginctl: records each call beside itself, and runs a unit's command with no login."""

import os
import re
import select
import signal
import subprocess
import sys
from pathlib import Path

HERE = Path(sys.argv[0]).parent
PID = HERE / "pid"


def command_of(unit: Path) -> list[str]:
    line = unit.read_text().partition("ExecStart=")[2].splitlines()[0]
    words = re.findall(r'"((?:[^"\\]|\\.)*)"', line)
    return [
        re.sub(r"\\(.)|%(%)|\$(\$)", lambda found: found[0][1], word) for word in words
    ]


def service() -> int | None:
    """A handle on its process, while that runs."""
    try:
        handle = os.pidfd_open(int(PID.read_text()))
    except OSError:
        return None
    return None if select.select([handle], [], [], 0)[0] else handle


def stop() -> int:
    if (handle := service()) is not None:
        signal.pidfd_send_signal(handle, signal.SIGTERM)
        select.select([handle], [], [])
    return 0


def main(program: str, words: list[str]) -> int:
    if words == ["halt"]:
        return stop()
    call = " ".join([program, *words])
    with (HERE / "calls").open("a") as calls:
        print(call, file=calls)
    if (HERE / f"{program}.fails").exists():
        print((HERE / f"{program}.fails").read_text(), file=sys.stderr)
        return 1
    own = "--user" in words
    folder = (
        Path.home() / ".config/systemd/user" if own else Path("/etc/systemd/system")
    )
    if program == "loginctl" or words[-1] == "daemon-reload":
        return 0
    verb, unit = words[-2], folder / Path(words[-1]).with_suffix(".service").name
    link = (
        folder
        / f"{unit.read_text().partition('WantedBy=')[2].strip()}.wants"
        / unit.name
    )
    if verb in ("enable", "disable"):
        link.unlink(missing_ok=True)
    if verb == "enable":
        link.parent.mkdir(exist_ok=True)
        link.symlink_to(unit)
    elif verb == "status":
        return 3 if service() is None else 0
    elif verb == "start":
        with (HERE / "journal").open("a") as journal:
            process = subprocess.Popen(
                command_of(unit),
                cwd="/",
                env={"DBUS_SESSION_BUS_ADDRESS": f"unix:path={HERE}/no-bus"},
                stdout=journal,
                stderr=journal,
            )
        PID.write_text(str(process.pid))
    elif verb == "stop":
        return stop()
    return 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[0]).name, sys.argv[1:]))
