"""The login, which Rust enforces."""

from collections.abc import Callable

from kit.base import accepts
from kit.node import Node
from kit.window import PASSWORD, USER, launch
from selenium.webdriver import Keys

WRONG = "Wrong user name or password"


def test_nothing_works_before_the_right_login(new_node: Callable[[str], Node]) -> None:
    hq = new_node("hq").init()
    with launch(hq) as app:
        app.shows("Create the administrator")
        assert app.invoke("start_server")["kind"] == "locked"
        app.fill({"User name": USER, "Password": "short", "Repeat password": "other"})
        app.click("Create administrator")
        assert "differ" in app.error_at("Repeat password")
        app.fill({"Repeat password": "short"})
        app.click("Create administrator")
        assert "8" in app.error_at("Password")
        assert (app.value("User name"), app.value("Password")) == (USER, "short")
        app.assert_accessible()
        app.create_administrator()

    with launch(hq) as app:
        app.log_in("not the password")
        app.shows(WRONG)
        app.assert_accessible()
        revoke = {
            "domain": None,
            "command": {"command": "leave", "with": {"force": True}},
        }
        assert (
            app.invoke("request", id=1, request=revoke, channel="__CHANNEL__:1")["kind"]
            == "locked"
        )
        for command in ("overview", "start_server", "touch"):
            assert app.invoke(command)["kind"] == "locked"
        assert not accepts(hq.port)
        assert "shop" not in app.text()

        app.fill({"Password": ""})
        app.press(PASSWORD, Keys.ENTER)
        app.shows("Overview", "shop")

        app.go("Settings")
        app.click("Change password")
        new = {"New password": "battery staple", "Repeat password": "battery staple"}
        app.fill({"Current password": "a guess", **new})
        app.click("OK")
        assert app.error_at("Current password")
        app.fill({"Current password": PASSWORD})
        app.click("OK")
        app.shows("The password is changed")
        app.assert_accessible()

        app.fill({"Days in the bin": "30"})
        app.click("Lock")
        app.log_in(PASSWORD)
        app.shows(WRONG)
        assert app.invoke("overview")["kind"] == "locked"
        app.log_in("battery staple")
        assert app.value("Days in the bin") == "30"
        app.click("Save")
        app.shows("Saved.")
        assert "bin_days = 30" in (hq.home / "branchline.toml").read_text()
