"""A bad link: a loopback proxy that can stall an upload at a given byte, and cut it."""

import contextlib
import socket
import threading
import time
from collections.abc import Iterator

from .base import wait_for


class Link:
    def __init__(self, server_port: int) -> None:
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._server_port = server_port
        self._sockets: list[socket.socket] = []
        self._limit: int | None = None
        self._stalled = threading.Event()
        self.port: int = self._listener.getsockname()[1]
        self.uploaded = 0
        self.bytes_per_second: int | None = None
        threading.Thread(target=self._accept, daemon=True).start()

    def stall_after(self, more: int) -> None:
        """Passes this many further bytes upstream, and drops the rest until the cut."""
        self._stalled.clear()
        self._limit = self.uploaded + more

    def wait_until_stalled(self) -> None:
        wait_for("the link to stall", self._stalled.is_set)

    def cut(self) -> None:
        while self._sockets:
            with contextlib.suppress(OSError):
                self._sockets.pop().shutdown(socket.SHUT_RDWR)
        self._limit = None

    def close(self) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut()

    def _accept(self) -> None:
        with self._listener, contextlib.suppress(OSError):
            while True:
                near = self._listener.accept()[0]
                far = socket.create_connection(("127.0.0.1", self._server_port))
                self._sockets += [near, far]
                for way in ((near, far, True), (far, near, False)):
                    threading.Thread(target=self._carry, args=way, daemon=True).start()

    def _carry(self, source: socket.socket, target: socket.socket, up: bool) -> None:
        with contextlib.suppress(OSError):
            while data := source.recv(4096):
                target.sendall(self._passed(data) if up else data)
            target.shutdown(socket.SHUT_RDWR)

    def _passed(self, data: bytes) -> bytes:
        limit = self._limit
        if limit is not None and self.uploaded + len(data) > limit:
            data = data[: limit - self.uploaded]
            self._stalled.set()
        if self.bytes_per_second:
            time.sleep(len(data) / self.bytes_per_second)
        self.uploaded += len(data)
        return data


@contextlib.contextmanager
def link_to(server_port: int) -> Iterator[Link]:
    with contextlib.closing(Link(server_port)) as link:
        yield link
