"""The tray's icon and menu, as a panel sees them over D-Bus, and closing the window."""

import subprocess
from collections.abc import Callable

from kit.base import PATIENCE_SECONDS, accepts, wait_for
from kit.node import Node
from kit.window import APP, launch


def test_the_server_lives_on_in_the_tray(new_node: Callable[[str], Node]) -> None:
    hq = new_node("hq").init()
    desktop, tray = hq.desktop, hq.desktop.panel
    with launch(hq) as app:
        app.create_administrator()
        tray.shows("Stopped")
        assert list(tray.menu()) == [
            "Stopped",
            "Open",
            "Start Server Service",
            "Sync now",
            "Review",
            "Quit",
        ]
        stopped = wait_for("the icon", tray.picture)
        tray.choose("Start Server Service")
        wait_for("the server", lambda: accepts(hq.port))
        tray.shows("Stop Server Service")
        wait_for("another icon", lambda: tray.picture() not in (b"", stopped))

        desktop.press_close()
        app.shows("Stop, or stay in the tray?")
        app.assert_accessible()
        app.click_away("Stay in the tray")
        wait_for("the window to hide", lambda: not desktop.window())
        assert accepts(hq.port)
        subprocess.run([APP], env=hq.environment, timeout=PATIENCE_SECONDS, check=True)
        wait_for("the first window", desktop.window)

        tray.choose("Stop Server Service")
        wait_for("the server to stop", lambda: not accepts(hq.port))
        app.click("Start Server Service")
        tray.shows("Stop Server Service")

        # Without the login, neither the window nor the menu can stop it.
        app.click("Lock")
        app.shows("Log in")
        desktop.press_close()
        wait_for("the window to hide", lambda: not desktop.window())
        tray.choose("Stop Server Service")
        wait_for("the login", desktop.window)
        app.log_in()
        app.shows("Overview")
        assert accepts(hq.port)

        tray.choose("Quit (syncing stops)")
        tray.wait_until_the_app_ends()
        assert not accepts(hq.port)


def test_the_tray_syncs_and_calls_for_a_person(hq: Node, leeds: Node) -> None:
    desktop, tray = leeds.desktop, leeds.desktop.panel
    hq.database.run("DELETE FROM products WHERE code = 'OAT-01'")
    leeds.database.add_orders(10, 1)
    with launch(leeds) as app:
        app.create_administrator()
        tray.choose("Sync now")
        tray.shows("Needs review")
        assert hq.database.column("SELECT max(id) FROM orders") == [10]
        wait_for("a notification", lambda: tray.notifications)
        tray.choose("Review")
        app.shows("Oatcakes", "Select all 1")
        assert tray.notifications == ["Changes in shop wait for your review."]

        app.go("Server")
        app.click("Start Server Service")
        app.shows("Running")
        desktop.press_close()
        app.click_away("Stay in the tray")
        wait_for("the window to hide", lambda: not desktop.window())
        tray.choose("Open")
        wait_for("the window", desktop.window)
        desktop.press_close()
        app.click_away("Stop and quit")
        tray.wait_until_the_app_ends()
        assert not leeds.ask("status")["running"]
