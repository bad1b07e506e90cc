"""A private desktop: an X server, a window manager, a session bus, a keyring and a tray."""

import contextlib
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .base import PROJECT, Environment, running, wait_for
from .tray import Panel, panel

# It names no services to start on demand, so nothing of the machine's own is reached.
BUS = """<busconfig>
  <type>session</type>
  <listen>unix:path={socket}</listen>
  <policy context="default">
    <allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/>
  </policy>
</busconfig>"""


@dataclass
class Desktop:
    folder: Path
    environment: Environment
    panel: Panel

    def _ask(self, *command: str) -> str:
        done = subprocess.run(
            command,
            env=self.environment,
            capture_output=True,
            text=True,
            check=False,
        )
        return done.stdout.strip()

    def xdotool(self, *words: str) -> str:
        return self._ask("xdotool", *words)

    def clipboard(self) -> str:
        return self._ask("xclip", "-selection", "clipboard", "-out")

    def window(self, title: str = "Branchline") -> str:
        """The X window of that title that is on the screen, or nothing."""
        return self.xdotool("search", "--onlyvisible", "--name", f"^{title}$")

    def press_close(self) -> None:
        """Closes the app's window as its title bar would."""
        window = wait_for("the window", self.window)
        self.xdotool("windowactivate", "--sync", window, "key", "alt+F4")

    def pick_file(self, title: str, path: Path) -> None:
        """Answers the system's file dialog."""
        dialog = wait_for(f"the dialog {title}", lambda: self.window(title))
        (text := self.folder / "path").write_text(str(path))

        def pasted() -> bool:
            self.xdotool("key", "ctrl+a")
            return self._ask("xclip", "-selection", "primary", "-out") == str(path)

        def accepted() -> bool:
            # GTK ignores Enter until it has looked the path up.
            time.sleep(0.3)
            if self.xdotool("getactivewindow") == dialog:
                self.xdotool("key", "Return")
            return not self.window(title)

        # Pasted, because typing races with the dialog's completion.
        copy = ["xclip", "-selection", "clipboard", "-quiet", str(text)]
        with running(copy, self.environment, self.folder / "xclip.log"):
            wait_for("the clipboard", lambda: self.clipboard() == str(path))
            keys = ("key", "ctrl+l", "ctrl+a", "ctrl+v")
            self.xdotool("windowactivate", "--sync", dialog, *keys)
            wait_for("the path in the dialog", pasted)
        wait_for(f"the dialog {title} to close", accepted)


def _environment(folder: Path) -> dict[str, str]:
    # The app asks systemd about its service, and gets the service tests' stand-in.
    tools = folder / "tools"
    tools.mkdir()
    for name in ("systemctl", "loginctl"):
        (tools / name).symlink_to(PROJECT / "tests/tests/machines/systemctl.py")
    pages = {key: os.environ[key] for key in ["BRANCHLINE_UI"] if key in os.environ}
    return pages | {
        "PATH": f"{tools}:{os.environ['PATH']}",
        "HOME": str(folder),
        "XDG_RUNTIME_DIR": str(folder),
        "DBUS_SESSION_BUS_ADDRESS": f"unix:path={folder}/bus",
        "LANG": "C.UTF-8",
        "NO_AT_BRIDGE": "1",
        "GSETTINGS_BACKEND": "memory",
        # With no graphics card, an emulated one only costs time.
        "WEBKIT_DISABLE_COMPOSITING_MODE": "1",
    }


@contextlib.contextmanager
def desktop() -> Iterator[Desktop]:
    with contextlib.ExitStack() as stack:
        scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        folder = Path(stack.enter_context(scratch))
        environment = _environment(folder)

        def start(*command: str) -> "subprocess.Popen[bytes]":
            log = folder / f"{command[0]}.log"
            return stack.enter_context(running(command, environment, log))

        screen = start("Xvfb", "-displayfd", "1", "-screen", "0", "1400x1000x24")
        # Killed, it would leave its socket behind.
        stack.callback(screen.wait)
        stack.callback(screen.terminate)
        (folder / "bus.conf").write_text(BUS.format(socket=folder / "bus"))
        start("dbus-daemon", "--print-address", f"--config-file={folder}/bus.conf")
        wait_for(
            "the session bus",
            lambda: "guid=" in (folder / "dbus-daemon.log").read_text(),
        )
        tray = stack.enter_context(panel(environment["DBUS_SESSION_BUS_ADDRESS"]))

        keyring = start(
            "gnome-keyring-daemon", "--foreground", "--unlock", "--components=secrets"
        )
        assert keyring.stdin
        keyring.stdin.write(b"the keyring's password")
        keyring.stdin.close()

        def display() -> str | None:
            lines = (folder / "Xvfb.log").read_text().splitlines()
            return next((line for line in lines if line.isdigit()), None)

        environment["DISPLAY"] = f":{wait_for('the X server', display)}"
        start("openbox", "--startup", f"touch {folder}/managed")
        wait_for("the window manager", (folder / "managed").exists)
        wait_for("the keyring", tray.has_keyring)
        yield Desktop(folder, environment, tray)
