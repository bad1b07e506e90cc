"""A branch: joining, connecting, and runs over a link that breaks."""

import re
from collections.abc import Callable

from kit.base import free_port
from kit.link import link_to
from kit.node import Node
from kit.window import Window, launch

RUNS = ("Upload", "Download", "Sync")


def enabled(app: Window) -> list[bool]:
    return [app.is_enabled(button) for button in RUNS]


def number_after(words: str, text: str) -> int:
    found = re.search(rf"{words}\s+([\d,]+)", text)
    assert found, text
    return int(found[1].replace(",", ""))


def test_a_branch_joins_syncs_and_is_told_why_it_is_refused(
    hq: Node, new_node: Callable[[str], Node]
) -> None:
    leeds = new_node("leeds")
    with launch(leeds) as app:
        app.create_administrator().click("Join")
        app.fill(
            {"Invitation code": "not a code", "Database file": str(leeds.database.path)}
        )
        assert app.error_at("Invitation code")
        app.fill({"Invitation code": hq.invite("leeds")})
        app.until("the address", lambda: app.value("Port") == str(hq.port))
        assert app.value("Server name") == "127.0.0.1"
        app.assert_accessible()
        app.click("Join")
        app.shows("shop is ready")
        app.assert_accessible()
        app.click("Continue")

        app.shows("Not connected")
        assert enabled(app) == [False] * 3
        app.click("Connect")
        assert app.value("Port") == str(hq.port)
        app.fill({"Port": str(closed := free_port())})
        app.click("OK")
        app.shows(f"127.0.0.1:{closed}")
        app.assert_accessible()
        app.fill({"Port": str(hq.port)})
        app.click("OK")
        app.shows("Connected to")
        assert enabled(app) == [True] * 3

        app.click("Dry run")
        app.click("Download")
        app.shows("Would download 11 rows")
        assert leeds.database.content() == [[], [], []]
        app.click("Dry run")
        app.click("Sync")
        app.shows("Level with", "Downloaded 11 rows")
        assert leeds.database.content() == hq.database.content()

        hq.ask("node", "revoke", "leeds")
        app.click("Change server")
        app.click("OK")
        app.shows("The server refused", "revoked")
        app.click("Close")
        app.shows("Not connected")
        assert enabled(app) == [False] * 3


def test_an_upload_resumes_after_a_cancel_and_a_cut(
    hq: Node, new_node: Callable[[str], Node]
) -> None:
    with link_to(hq.port) as link:
        leeds = new_node("leeds").join(hq.invite("leeds", link.port))
        leeds.ask("sync")
        leeds.database.add_orders(100, 4000)
        with launch(leeds) as app:
            app.create_administrator().connect()
            app.fill({"Transfer size": "lots"})
            app.click("Upload")
            assert "transfer size" in app.error_at("Transfer size")
            assert app.value("Transfer size") == "lots"

            app.fill({"Transfer size": "4000"})
            link.stall_after(30_000)
            app.click("Upload")
            link.wait_until_stalled()
            app.until(
                "a few batches", lambda: re.search(r"Batch ([3-9]|\d\d) of", app.text())
            )
            text = app.shows("orders", "4,000 rows", "4,000 bytes", "Total size")
            batches = number_after("Total batches", text)
            assert enabled(app) == [False] * 3
            app.assert_accessible()
            app.click("Cancel")
            first = number_after("Resumes at batch", app.shows("Cancelled."))
            link.cut()

            link.stall_after(30_000)
            app.click("Resume")
            link.wait_until_stalled()
            app.shows("Resumed after batch")
            link.cut()
            second = number_after("Resumes at batch", app.shows("Link lost."))
            assert 3 <= first <= second < batches
            assert len(hq.database.column("SELECT id FROM orders")) == 2
            assert enabled(app) == [False] * 3
            app.assert_accessible()

            before = link.uploaded
            app.click("Resume")
            text = app.shows(f"Uploaded 4,000 rows in {batches} batches")
            assert number_after("Resumed after batch", text) >= second - 1
            assert link.uploaded - before < (batches - 5) * 4000
            assert hq.database.content() == leeds.database.content()

            app.go("Log")
            app.click("Errors")
            app.shows(f"127.0.0.1:{link.port}")
            app.assert_accessible()
