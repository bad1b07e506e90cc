"""Walks through the real app with a made-up chain of shops, and photographs each screen.

scripts/screenshots runs it. Everything shown really happens, but for the past day of lag.
"""

import argparse
import json
import random
import subprocess
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

from kit.base import PROJECT
from kit.desktop import desktop
from kit.link import link_to
from kit.node import SHOP, Node
from kit.window import Window, launch
from selenium.webdriver import Keys

# What docs/desktop.md shows, each in one theme.
PUBLISHED = {
    "overview": "light",
    "sync": "light",
    "deletions": "light",
    "conflict": "dark",
}
TOWNS = ["Bath", "Derby", "Exeter", "Hull", "Kendal", "Oban", "Perth", "Truro", "York"]
FONTS = """<fontconfig><alias binding="strong">
  <family>system-ui</family><prefer><family>Inter</family></prefer>
</alias></fontconfig>"""


PAINTED = "requestAnimationFrame(() => setTimeout(arguments[0], 150))"


class Camera:
    def __init__(self, folder: Path, everything: bool) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.everything = folder, everything

    def shoot(self, app: Window, name: str, *phrases: str) -> None:
        app.shows(*phrases)
        for theme in ("light", "dark"):
            if self.everything or PUBLISHED.get(name) == theme:
                app.script(
                    "document.documentElement.dataset.theme = arguments[0]", theme
                )
                file = f"{name}-{theme}.png" if self.everything else f"{name}.png"
                app.driver.execute_async_script(PAINTED)
                screen = app.node.desktop
                grab = [
                    "import",
                    "-window",
                    screen.window(),
                    "-strip",
                    str(self.folder / file),
                ]
                subprocess.run(grab, env=screen.environment, check=True)


def make_up_history(hq: Node) -> None:
    """A day in which links break now and then, some for hours."""
    chance, steps = random.Random(3), 144

    def line() -> str:
        marks = ""
        while len(marks) < steps:
            outage = ("1" * 6 + "2" * 20)[: chance.choice([1, 2, 3, 5, 18])]
            marks += "0" * chance.randrange(12, 70) + outage
        return marks[: steps - 1]

    start = datetime.fromtimestamp((time.time() // 600 - steps + 1) * 600, UTC)
    nodes = {town: line() for town in [*TOWNS, "Leeds"]}
    lag = {"start": start.isoformat(), "step_seconds": 600, "nodes": nodes}
    folder = next(hq.home.glob("state/**/history-1.jsonl")).parent
    (folder / "lag.json").write_text(json.dumps({"version": 1, "content": lag}))


def set_up_head_office(app: Window, camera: Camera) -> None:
    hq = app.node
    camera.shoot(app, "welcome", "Create the administrator")
    app.create_administrator()
    camera.shoot(app, "setup", "Set up this machine")
    app.click("Init")
    app.click("PostgreSQL")
    app.click("Test")
    camera.shoot(app, "init-server", "Enter the database's name")
    app.click("SQLite")
    app.click("More")
    app.fill(
        {
            "Database file": str(hq.database.path),
            "Port": str(hq.port),
            "Listen on": "127.0.0.1",
        }
    )
    app.click("Test")
    camera.shoot(app, "init", "Sync can work")
    app.click("Init")
    camera.shoot(app, "ready", "is ready")
    app.click("Continue")
    app.go("Overview")
    camera.shoot(app, "overview-empty", "Invite your first branch")
    app.go("Server")
    camera.shoot(app, "server-stopped", "Not installed")
    app.click("Start Server Service")
    camera.shoot(app, "server", "Running")
    app.click("Invite")
    app.fill({"Branch name": "Whitby"})
    camera.shoot(app, "invite")
    app.click("Invite")
    camera.shoot(app, "invitation", "Invitation code")
    app.click("Close")
    hq.desktop.press_close()
    camera.shoot(app, "closing", "stay in the tray")


def at_a_branch(app: Window, camera: Camera, hq: Node) -> None:
    leeds = app.node
    with link_to(hq.port) as link:
        app.create_administrator().click("Join")
        app.fill(
            {
                "Invitation code": hq.invite("Leeds", link.port),
                "Database file": str(leeds.database.path),
            }
        )
        camera.shoot(app, "join")
        app.click("Join")
        app.click("Continue")
        camera.shoot(app, "not-connected", "Not connected")
        app.click("Connect")
        camera.shoot(app, "connect")
        app.click("OK")
        app.click("Sync")
        camera.shoot(app, "level", "Level with")

        leeds.database.add_orders(100, 40_000)
        app.fill({"Transfer size": "16 KiB"})
        link.bytes_per_second = 150_000
        app.click("Upload")
        app.until(
            "a third",
            lambda: app.script(
                "return !!named('h2', 'Upload under way') && all('progress')[0]?.position > 0.4"
            ),
        )
        camera.shoot(app, "sync", "left")
        link.cut()
        camera.shoot(app, "link-lost", "Link lost")
        link.bytes_per_second = None
        app.click("Resume")
        app.shows("Uploaded")

        for node, price, name in (
            (leeds, "4.20", "M. Lindquist"),
            (hq, "3.95", "Maja Lindqvist"),
        ):
            node.database.run(f"""
                UPDATE products SET price = '{price}' WHERE code = 'TEA-01';
                UPDATE orders SET customer = '{name}' WHERE id = 2;
                INSERT INTO orders VALUES (3, '{name}', NULL)
            """)
        hq.database.run("DELETE FROM products WHERE code NOT LIKE 'TEA%'")
        app.click("Sync")
        app.click("products JAM-01")
        app.click("products JAM-02")
        camera.shoot(app, "deletions", "2 checked")
        app.click("Approve")
        camera.shoot(app, "approve", "Delete 2 rows")
        app.click("Delete 2 rows")
        app.shows("Settled")
        for tab, phrase in (
            ("Outdated data", "Lost"),
            ("Errors", "Times"),
            ("History", "Synced"),
        ):
            app.click(tab)
            camera.shoot(app, f"log-{tab.split()[0].lower()}", phrase)
        app.go("Bin")
        app.open_row("products")
        camera.shoot(app, "bin", "Restore this row")
        app.click("Explain")
        camera.shoot(app, "row-history", "Upstream")
        app.go("Compare")
        camera.shoot(app, "compare-empty")
        app.click("Verify")
        camera.shoot(app, "compare", "Column")
        app.go("Overview")
        camera.shoot(app, "overview-branch", "Dials")


def at_head_office(app: Window, camera: Camera) -> None:
    camera.shoot(app, "login", "Log in")
    app.log_in()
    camera.shoot(app, "overview", "Oban")
    app.open_row("Oban")
    camera.shoot(app, "branch", "Attributes")
    app.go("Review")
    app.open_row("products")
    camera.shoot(app, "conflict", "Take Leeds's price")
    app.go("Tables")
    camera.shoot(app, "tables", "products")
    app.open_row("products")
    camera.shoot(app, "rules", "Counter")
    app.node.database.run_untracked("UPDATE orders SET note = NULL WHERE id < 150")
    app.go("Recovery")
    app.click("Recover")
    camera.shoot(app, "recovery", "Recovered")
    for screen, phrase in (
        ("Doctor", "Note"),
        ("Remote", "Nobody"),
        ("Settings", "Theme"),
    ):
        app.go(screen)
        camera.shoot(app, screen.lower(), phrase)
    app.press("k", holding=Keys.CONTROL)
    camera.shoot(app, "find", "Screens")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--all", type=Path, metavar="DIR", help="every screen in both themes, into DIR"
    )
    everything = parser.parse_args().all
    camera = Camera(everything or PROJECT / "docs/images", everything is not None)
    with desktop() as screen, tempfile.TemporaryDirectory(prefix="") as scratch:
        (settings := screen.folder / ".config/fontconfig").mkdir(parents=True)
        (settings / "fonts.conf").write_text(FONTS)
        hq = Node(screen, Path(scratch, "hq"))
        hq.database.run(
            SHOP
            + "CREATE TABLE stock (code TEXT PRIMARY KEY NOT NULL, quantity INTEGER)"
        )
        with launch(hq) as app:
            set_up_head_office(app, camera)
        hq.configure('[domains.shop.tables.products]\nconflicts = "review"')
        with hq.serving():
            towns = [
                Node(screen, Path(scratch, it)).join(hq.invite(it)) for it in TOWNS
            ]
            with launch(Node(screen, Path(scratch, "leeds"))) as app:
                at_a_branch(app, camera, hq)
            for town in towns:
                town.ask("sync")
            hq.database.add_orders(50, 12)
            for town in towns[:5] + towns[7:]:
                town.ask("sync")
            make_up_history(hq)
            with launch(hq) as app:
                at_head_office(app, camera)


if __name__ == "__main__":
    main()
