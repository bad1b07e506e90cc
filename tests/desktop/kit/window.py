"""The app's window, through WebDriver. Controls are found by the words that a person sees."""

import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from selenium.common.exceptions import (
    ElementClickInterceptedException,
    ElementNotInteractableException,
    StaleElementReferenceException,
    WebDriverException,
)
from selenium.webdriver import ActionChains, Keys, Remote, WebKitGTKOptions
from selenium.webdriver.remote.client_config import ClientConfig
from selenium.webdriver.remote.webelement import WebElement

from .base import (
    PATIENCE_SECONDS,
    PROGRAMS,
    PROJECT,
    accepts,
    free_port,
    running,
    wait_for,
)
from .node import Node

USER, PASSWORD = "ann", "correct horse"
APP = PROGRAMS / "branchline-desktop"

# What is in sight and in reach: in the dialog, if one is open.
IN_REACH = """
    const top = [...document.querySelectorAll('dialog[open]')].pop() ?? document.body;
    const all = (selector) =>
        [...top.querySelectorAll(selector)].filter((it) => it.checkVisibility());
    const words = (it) => (it.ariaLabel ?? it.innerText).trim().split('\\n')[0];
    const named = (selector, name) => all(selector).find((it) => words(it) === name);
"""
CONTROLS = "button:not(nav *), summary, label, [role=grid] input"
# Every rule that is on by default, and WCAG 2.2's. Both themes are checked in one call.
AXE = """
    const done = arguments[0], root = document.documentElement;
    (async () => {
        const found = [], theme = root.dataset.theme;
        const options = { resultTypes: ['violations'], rules: { 'target-size': { enabled: true } } };
        for (root.dataset.theme of ['light', 'dark']) {
            for (const { id, nodes } of (await axe.run(options)).violations) {
                found.push(...nodes.map((it) => `${root.dataset.theme} ${id}: ${it.html} ${it.failureSummary}`));
            }
        }
        root.dataset.theme = theme;
        return found;
    })().then(done, (error) => done([String(error)]));
"""
REDRAWN = (
    ElementClickInterceptedException,
    ElementNotInteractableException,
    StaleElementReferenceException,
)


class Window:
    def __init__(self, driver: Remote, node: Node) -> None:
        self.driver, self.node = driver, node

    def script(self, source: str, *arguments: object) -> Any:
        return self.driver.execute_script(IN_REACH + source, *arguments)

    def until(self, what: str, look: Callable[[], Any]) -> Any:
        def attempt() -> Any:
            with contextlib.suppress(*REDRAWN):
                return look()
            return None

        try:
            return wait_for(what, attempt)
        except AssertionError as error:
            raise AssertionError(f"{error} The window shows:\n{self.text()}") from None

    def text(self) -> str:
        return str(self.script("return top.innerText"))

    def shows(self, *phrases: str) -> str:
        """Waits until all of them are in sight, and returns all the text that is."""

        def look() -> str | None:
            text = self.text()
            return text if all(phrase in text for phrase in phrases) else None

        return str(self.until(repr(phrases), look))

    def _click(self, selector: str, name: str) -> None:
        def click() -> bool:
            element = self.script(
                """const it = named(...arguments);
                it?.scrollIntoView({ block: 'nearest' });
                return it?.matches(':disabled, [aria-disabled=true]') ? null : it""",
                selector,
                name,
            )
            if element:
                element.click()
            return bool(element)

        self.until(f"{name!r} to be clickable", click)

    def click(self, name: str) -> None:
        self._click(CONTROLS, name)

    def click_away(self, name: str) -> None:
        """For a button that takes the window away, after which WebDriver's click never ends."""
        look = "const it = named(...arguments); it && setTimeout(() => it.click(), 300); return !!it"
        # The app may end before the answer is sent.
        with contextlib.suppress(WebDriverException):
            self.until(repr(name), lambda: self.script(look, CONTROLS, name))

    def pick_file(self, button: str, title: str, path: Path) -> None:
        self.click(button)
        # An Enter that comes just too late for the dialog must not press the button again.
        self.script("document.activeElement.blur()")
        self.node.desktop.pick_file(title, path)

    def tab_to(self, selector: str) -> None:
        def reached() -> bool:
            self.press(Keys.TAB)
            return bool(
                self.script(
                    "return document.activeElement.matches(arguments[0])", selector
                )
            )

        self.until(f"Tab to reach {selector}", reached)

    def go(self, screen: str) -> None:
        self._click("nav button", screen)

    def open_row(self, first_words: str) -> None:
        self._click("[role=grid] td:not(.grid-check)", first_words)

    def is_enabled(self, name: str) -> bool:
        look = "return named(...arguments)"
        button = self.until(repr(name), lambda: self.script(look, CONTROLS, name))
        return bool(button.is_enabled())

    def field(self, label: str) -> WebElement:
        look = "return named('label', arguments[0])?.control ?? named('input, select', arguments[0])"
        field: WebElement = self.until(
            f"the field {label!r}", lambda: self.script(look, label)
        )
        return field

    def value(self, label: str) -> str:
        return str(self.field(label).get_property("value"))

    def fill(self, values: dict[str, str]) -> None:
        for label, text in values.items():
            field = self.field(label)
            self.script("arguments[0].focus(); arguments[0].select()", field)
            # As a paste would, in one step: typing a long code takes seconds.
            self.script("document.execCommand('insertText', false, arguments[0])", text)

    def select(self, label: str, option: str) -> None:
        self.script(
            """const [select, text] = arguments;
            select.value = [...select.options].find((it) => it.text === text).value;
            select.dispatchEvent(new Event('change', { bubbles: true }))""",
            self.field(label),
            option,
        )

    def error_at(self, label: str) -> str:
        """What a field is marked with, once it is."""
        look = """const it = arguments[0], note = it.getAttribute('aria-describedby');
            return it.ariaInvalid === 'true' && document.getElementById(note).innerText"""
        return str(
            self.until(
                f"an error at {label!r}", lambda: self.script(look, self.field(label))
            )
        )

    def press(self, *keys: str, holding: str | None = None) -> None:
        chain = ActionChains(self.driver)
        if holding:
            chain.key_down(holding)
        chain.send_keys(*keys)
        if holding:
            chain.key_up(holding)
        chain.perform()

    def focused(self) -> str:
        return str(
            self.script(
                "const it = document.activeElement; return words(it.labels?.[0] ?? it)"
            )
        )

    def invoke(self, command: str, **arguments: object) -> Any:
        """Calls Rust as the page does. Returns the data or the error."""
        source = """const [command, values, done] = arguments;
            __TAURI_INTERNALS__.invoke(command, values).then(done, done)"""
        return self.driver.execute_async_script(source, command, arguments)

    def assert_accessible(self) -> None:
        """By axe, in the light and the dark theme."""
        if not self.script("return 'axe' in window"):
            self.driver.execute_script(
                (PROJECT / "node_modules/axe-core/axe.min.js").read_text()
            )
        violations = self.driver.execute_async_script(AXE)
        assert not violations, "\n".join(violations)

    def create_administrator(self) -> "Window":
        self.fill(
            {"User name": USER, "Password": PASSWORD, "Repeat password": PASSWORD}
        )
        self.click("Create administrator")
        self.shows("Settings")
        return self

    def log_in(self, password: str = PASSWORD) -> None:
        self.shows("Log in to Branchline")
        self.fill({"User name": USER, "Password": password})
        self.click("OK")

    def connect(self) -> None:
        self.click("Connect")
        self.click("OK")
        self.shows("Connected to")

    def confirm(self, verb: str, button: str) -> None:
        """Presses a button, and then the one in its question that names the result."""
        self.click(verb)
        self.shows(f"{button}?")
        self.click(button)

    def find(self, name: str) -> None:
        self.press("k", holding=Keys.CONTROL)
        self.shows("Screens")
        self.press(name)
        self.until(
            name,
            lambda: self.script(
                "return named('[aria-selected=true]', arguments[0])", name
            ),
        )
        self.press(Keys.ENTER)


def _private_units(command: list[str]) -> list[str]:
    """Root's services are the machine's. This app's go to a folder that only it sees."""
    mount = 'mount -t tmpfs units /etc/systemd/system && exec "$@"'
    return (
        ["unshare", "--mount", "sh", "-c", mount, "sh", *command]
        if os.geteuid() == 0
        else command
    )


@contextlib.contextmanager
def launch(node: Node, installs_service: bool = False) -> Iterator[Window]:
    """Opens the app on a node's home."""
    port, options = free_port(), WebKitGTKOptions()
    options.binary_location = str(APP)
    options.set_capability("browserName", "wry")
    options.timeouts = {"script": PATIENCE_SECONDS * 1000}
    command = ["WebKitWebDriver", f"--port={port}"]
    environment = {**node.environment, "TAURI_WEBVIEW_AUTOMATION": "true"}
    log: Path = node.folder / "app.log"
    node.desktop.panel.clear()
    with running(
        _private_units(command) if installs_service else command, environment, log
    ):
        wait_for("WebDriver", lambda: accepts(port))
        try:
            address = f"http://127.0.0.1:{port}"
            config = ClientConfig(address, timeout=PATIENCE_SECONDS)
            yield Window(Remote(address, options=options, client_config=config), node)
        except WebDriverException as error:
            error.add_note(log.read_text())
            raise
    wait_for("the window to go", lambda: not node.desktop.window())
