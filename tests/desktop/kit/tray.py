"""A desktop panel's side of D-Bus: it hosts tray icons and shows notifications."""

import asyncio
import contextlib
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dbus_fast import Message, MessageType, Variant
from dbus_fast.aio import MessageBus

from .base import PATIENCE_SECONDS, wait_for

WATCHER = "org.kde.StatusNotifierWatcher"
NOTIFICATIONS = "org.freedesktop.Notifications"
PROPERTIES = "org.freedesktop.DBus.Properties"
MENU = "com.canonical.dbusmenu"
SECRETS = ("org.freedesktop.secrets", "/org/freedesktop/secrets")

Place = tuple[str, str]


class Panel:
    def __init__(self, bus: MessageBus, loop: asyncio.AbstractEventLoop) -> None:
        self._bus, self._loop = bus, loop
        self._icon: Place | None = None
        self.notifications: list[str] = []
        bus.add_message_handler(self._answer)

    def clear(self) -> None:
        self._icon, self.notifications = None, []

    def _answer(self, message: Message) -> Message | None:
        if message.message_type != MessageType.METHOD_CALL:
            return None
        hosted = Variant("b", True)
        match message.member:
            case "RegisterStatusNotifierItem":
                self._icon = (message.sender, message.body[0])
                return Message.new_method_return(message)
            case "Notify":
                self.notifications.append(message.body[4])
                return Message.new_method_return(message, "u", [1])
            case "GetAll":
                properties = {"IsStatusNotifierHostRegistered": hosted}
                return Message.new_method_return(message, "a{sv}", [properties])
        return None

    def _call(self, place: Place, method: str, signature: str, *body: object) -> Any:
        interface, _, member = method.rpartition(".")
        message = Message(*place, interface, member, signature=signature, body=[*body])
        answer = asyncio.run_coroutine_threadsafe(self._bus.call(message), self._loop)
        reply = answer.result(PATIENCE_SECONDS)
        assert reply.message_type == MessageType.METHOD_RETURN, reply.body
        return reply.body

    def _is_connected(self, name: str) -> bool:
        bus = ("org.freedesktop.DBus", "/org/freedesktop/DBus")
        return bool(self._call(bus, f"{bus[0]}.NameHasOwner", "s", name)[0])

    def wait_until_the_app_ends(self) -> None:
        name = wait_for("a tray icon", lambda: self._icon)[0]
        wait_for("the app to end", lambda: not self._is_connected(name))

    def has_keyring(self) -> bool:
        """Whether the Secret Service is up, with a keyring to store in."""
        if not self._is_connected(SECRETS[0]):
            return False
        alias = "org.freedesktop.Secret.Service.ReadAlias"
        return bool(self._call(SECRETS, alias, "s", "default") != ["/"])

    def secrets(self) -> int:
        """How many items the Secret Service holds."""
        search = "org.freedesktop.Secret.Service.SearchItems"
        return len(self._call(SECRETS, search, "a{ss}", {})[0])

    def _property(self, name: str) -> Place:
        icon = wait_for("a tray icon", lambda: self._icon)
        item = "org.kde.StatusNotifierItem"
        return icon[0], self._call(icon, f"{PROPERTIES}.Get", "ss", item, name)[0].value

    def picture(self) -> bytes:
        """The icon's image, or nothing while the app replaces its file."""
        with contextlib.suppress(FileNotFoundError):
            folder, name = (
                self._property(it)[1] for it in ("IconThemePath", "IconName")
            )
            return Path(folder, f"{name}.png").read_bytes()
        return b""

    def menu(self) -> dict[str, int]:
        """The entries' ids by label. A disabled entry's is 0."""
        layout = self._call(
            self._property("Menu"), f"{MENU}.GetLayout", "iias", 0, 1, []
        )
        enabled = Variant("b", True)
        return {
            entry["label"].value: number if entry.get("enabled", enabled).value else 0
            for number, entry, _ in (child.value for child in layout[1][2])
            if "label" in entry
        }

    def shows(self, label: str) -> None:
        wait_for(f"{label!r} in the tray's menu", lambda: label in self.menu())

    def choose(self, label: str) -> None:
        entry = wait_for(
            f"{label!r} in the tray's menu", lambda: self.menu().get(label)
        )
        click = (entry, "clicked", Variant("i", 0), 0)
        self._call(self._property("Menu"), f"{MENU}.Event", "isvu", *click)


@contextlib.contextmanager
def panel(address: str) -> Iterator[Panel]:
    async def connect() -> MessageBus:
        bus = await MessageBus(address).connect()
        for name in (WATCHER, NOTIFICATIONS):
            await bus.request_name(name)
        return bus

    loop = asyncio.new_event_loop()
    bus = loop.run_until_complete(connect())
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield Panel(bus, loop)
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
