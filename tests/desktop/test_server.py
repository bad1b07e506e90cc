"""Head office: from the first start to a first sync, its rules, and its service."""

import os
import socket
from collections.abc import Callable
from urllib.parse import urlsplit

from kit.base import accepts
from kit.node import SHOP, Node
from kit.window import PASSWORD, launch
from selenium.webdriver import Keys

NewNode = Callable[[str], Node]


def test_head_office_is_set_up_started_and_stopped(new_node: NewNode) -> None:
    hq = new_node("hq")
    hq.database.run(SHOP + "CREATE TABLE notes (line TEXT)")
    secrets = hq.desktop.panel.secrets()
    with launch(hq) as app:
        app.create_administrator().shows("Set up this machine")
        app.assert_accessible()
        app.click("Init")
        app.fill({"Database file": str(hq.folder / "missing.db")})
        app.click("Test")
        assert "missing.db" in app.error_at("Database file")
        app.pick_file("Browse…", "Choose a SQLite database", hq.database.path)
        app.until(
            "the path", lambda: app.value("Database file") == str(hq.database.path)
        )
        app.click("Test")
        app.shows("Sync can work here", "notes:")
        app.click("More")
        app.fill({"Port": "70000", "Listen on": "127.0.0.1"})
        app.click("Init")
        assert "65535" in app.error_at("Port")
        app.until("the focus", lambda: app.focused() == "Port")
        app.assert_accessible()
        app.fill({"Port": str(hq.port)})
        app.click("Init")
        app.click("Continue")
        assert hq.desktop.panel.secrets() > secrets

        assert app.value("Port") == str(hq.port)
        with socket.create_server(("127.0.0.1", hq.port)):
            app.click("Start Server Service")
            assert "in use" in app.error_at("Port")
        app.click("Start Server Service")
        assert "Start Server Service" not in app.shows("Stop Server Service")
        app.assert_accessible()

        app.click("Invite")
        app.fill({"Branch name": "leeds"})
        app.click("Invite")
        code = app.value("Invitation code")
        app.click("Copy")
        app.shows("Copied")
        app.until("the clipboard", lambda: hq.desktop.clipboard() == code)
        app.assert_accessible()
        app.click("Close")
        leeds = new_node("leeds").join(code)
        leeds.ask("sync")
        assert leeds.database.content() == hq.database.content()

        app.go("Overview")
        app.shows("Every branch is level", "leeds")
        app.assert_accessible()
        app.open_row("leeds")
        app.fill({"Attributes": "region=north"})
        app.click("Set")
        app.shows("Saved.")
        assert hq.ask("node", "list")[0]["attributes"] == {"region": "north"}

        app.find("products")
        app.click("Exclude note")
        app.click("Save")
        app.shows("Saved.")
        app.assert_accessible()
        hq.database.run("UPDATE products SET note = 'Ours', price = '9.00'")
        leeds.ask("sync")
        changed = "SELECT DISTINCT price, note IS 'Ours' FROM products"
        assert leeds.database.rows(changed) == [("9.00", False)]

        app.go("Doctor")
        app.shows("notes:")
        app.assert_accessible()
        app.go("Server")
        app.click("Stop Server Service")
        app.shows("Start Server Service", "Stopped")
        assert not accepts(hq.port)

        app.go("Doctor")
        app.confirm("Leave", "Leave shop")
        app.shows("Set up this machine")
        ours = "SELECT name FROM sqlite_schema WHERE name LIKE '%branchline%'"
        assert hq.database.column(ours) == []


def test_the_service_takes_over_and_outlives_the_app(new_node: NewNode) -> None:
    hq = new_node("hq").init()
    with launch(hq, installs_service=True) as app:
        app.create_administrator().go("Server")
        app.click("Start Server Service")
        app.shows("Inside this app")
        app.click("Install as a service")
        app.shows("Uninstall", "On its own")
        assert "enable" in (hq.desktop.folder / "tools/calls").read_text()
        hq.desktop.press_close()
        app.click_away("Quit")
        hq.desktop.panel.wait_until_the_app_ends()
        assert hq.ask("status")["running"]


def test_a_server_without_a_window_is_managed_from_elsewhere(
    hq: Node, leeds: Node, new_node: NewNode
) -> None:
    with launch(new_node("laptop")) as app:
        app.create_administrator().click("Manage a server")
        app.click("Add a server")
        password = {"Your new password there": PASSWORD, "Repeat password": PASSWORD}
        app.fill({"Administrator's code": hq.invite("york"), **password})
        app.until("the address", lambda: app.value("Port") == str(hq.port))
        app.click("Add")
        assert "branch" in app.error_at("Administrator's code")
        app.fill({"Administrator's code": hq.ask("admin", "invite", "ann")["code"]})
        app.click("Add")
        app.shows("as ann")
        app.assert_accessible()
        app.click("Manage")
        app.fill({"Password": PASSWORD})
        app.click("OK")
        app.shows("Managing", "leeds")
        app.open_row("leeds")
        app.confirm("Revoke", "Revoke leeds")
        app.shows("Revoked")
        states = {node["name"]: node["state"] for node in hq.ask("node", "list")}
        assert states == {"leeds": "revoked", "york": "invited"}


def test_a_newcomer_tries_the_demo_and_a_database_server(new_node: NewNode) -> None:
    server = urlsplit(os.environ["BRANCHLINE_TEST_POSTGRES"])
    with launch(new_node("new")) as app:
        app.create_administrator().click("Demo")
        app.click("Run")
        app.shows("the three databases agree")
        app.assert_accessible()
        app.click("Back")
        app.click("Init")
        app.fill({"Database file": f"{server.geturl()}/postgres"})
        app.press(Keys.TAB)
        assert app.value("Database port") == str(server.port)
        app.fill({"Database password": "wrong/#?@%"})
        app.click("Test")
        assert "wrong/" not in app.shows("refused the password")
        assert app.value("Database password") == "wrong/#?@%"
        app.fill({"Database password": str(server.password)})
        app.click("Test")
        app.shows("Connected")
        app.assert_accessible()
