"""What follows a run: the log, deletions, conflicts and the bin."""

import csv
from collections.abc import Callable

from kit.node import Node
from kit.window import launch
from selenium.webdriver import Keys

CODES = "SELECT code FROM products ORDER BY 1"
MARKUP = "<img src=x><b>Bold</b>"


def test_only_checked_rows_are_deleted_and_the_bin_restores_them(
    hq: Node, leeds: Node
) -> None:
    hq.database.run(f"UPDATE products SET name = '{MARKUP}' WHERE code = 'OAT-01'")
    leeds.ask("sync")
    before = leeds.database.content()
    hq.database.run("""
        DELETE FROM products WHERE code NOT LIKE 'TEA%';
        DELETE FROM order_lines WHERE order_id = 1; DELETE FROM orders WHERE id = 1
    """)
    with launch(leeds) as app:
        app.create_administrator().connect()
        app.click("Download")
        app.shows("Select all 7", "Damson jam", MARKUP)
        assert app.script("return all('h1').map(words)") == ["Log"]
        assert app.script("return all('main img, main b').length") == 0
        assert app.script("return all(':checked:not(option)').length") == 0
        assert not app.is_enabled("Approve")
        assert leeds.database.content() == before

        # The order's lines are unchecked, so it cannot go either.
        app.click("orders 1")
        app.confirm("Approve", "Delete 1 row")
        app.shows("order_lines")
        app.click("Cancel")
        assert leeds.database.content() == before
        app.click("orders 1")

        app.click("products JAM-01")
        app.click("products OAT-01")
        app.assert_accessible()
        app.click("Approve")
        app.until("Cancel to have the focus", lambda: app.focused() == "Cancel")
        app.assert_accessible()
        app.click("Delete 2 rows")
        app.shows("Settled 2 items", "Select all 5")
        leeds.ask("sync")
        assert leeds.database.column(CODES) == ["HON-01", "JAM-02", "TEA-01", "TEA-02"]
        assert leeds.database.content()[1:] == before[1:]

        app.fill({"Search": "honey"})
        app.click("Select all 1")
        app.pick_file("Export CSV", "Export", exported := leeds.folder / "waiting.csv")
        app.shows("Exported 1 item")
        with exported.open(encoding="utf-8-sig", newline="") as file:
            lines = [" ".join(line) for line in csv.reader(file)][1:]
        assert lines and all("HON-01" in line for line in lines)
        app.confirm("Reject", "Keep 1 row")
        app.shows("Settled 1 item")

        app.go("Bin")
        app.select("Kind", "Deletion")
        app.shows("Select all 2")
        app.tab_to("[role=grid]")
        app.press(Keys.DOWN, holding=Keys.SHIFT)
        app.shows("2 checked")
        app.press(Keys.ENTER)
        app.shows("Restore this row")
        app.assert_accessible()
        app.confirm("Restore", "Restore 2 rows")
        app.shows("Restored 2 rows")
        assert leeds.database.content() == before
        leeds.ask("sync")
        assert hq.database.column(CODES) == [
            "HON-01",
            "JAM-01",
            "OAT-01",
            "TEA-01",
            "TEA-02",
        ]


def test_both_versions_of_a_conflict_and_a_collision_are_shown(
    new_node: Callable[[str], Node],
) -> None:
    hq = new_node("hq").init()
    hq.configure('[domains.shop.tables.products]\nconflicts = "review"')
    with hq.serving():
        leeds = new_node("leeds").join(hq.invite("leeds"))
        leeds.ask("sync")
        for node, price, name in ((hq, "4.00", "Hill"), (leeds, "4.20", "Lee")):
            node.database.run(f"""
                UPDATE products SET price = '{price}' WHERE code = 'TEA-01';
                UPDATE orders SET customer = '{name}' WHERE id = 2;
                INSERT INTO orders VALUES (3, '{name}', NULL)
            """)
        leeds.ask("sync")
        with launch(hq) as app:
            app.create_administrator().click("Review")
            app.open_row("products")
            app.shows("Take leeds's price, 4.20")
            marked = (
                "return all('[data-differs=true] > *').map((it) => it.innerText.trim())"
            )
            assert app.script(marked) == ["price", "4.00", "4.20"]
            app.assert_accessible()
            app.confirm("Take leeds's price, 4.20", "Take leeds's price, 4.20")
            app.shows("Settled 1 item", "orders 3")
            assert app.script(marked) == ["customer", "Hill", "Lee"]
            app.confirm("Settle 1 collision", "Settle 1 collision")
            app.shows("Nothing to review")
            assert hq.database.column(
                "SELECT price FROM products WHERE code = 'TEA-01'"
            ) == ["4.20"]
            assert hq.database.column(
                "SELECT customer FROM orders WHERE id > 2 ORDER BY id"
            ) == ["Hill", "Lee"]

            app.go("Log")
            app.open_row("orders")
            app.shows("Won", "Lost")
            assert app.script(marked) == ["customer", "Lee", "Hill"]
            app.assert_accessible()
            app.click("Explain")
            app.shows("Row history", "Exists", "leeds")
            assert app.value("id") == "2"
            app.assert_accessible()


def test_a_long_list_is_drawn_in_part_and_worked_by_keyboard(
    hq: Node, leeds: Node
) -> None:
    hq.database.add_orders(1001, 3000)
    leeds.database.run("CREATE UNIQUE INDEX one_name ON products (name)")
    leeds.ask("sync")
    hq.database.run("""
        DELETE FROM orders WHERE id > 1000;
        INSERT INTO products VALUES ('OAT-02', 'Oatcakes', '2.10', NULL)
    """)
    leeds.ask("sync")
    with launch(leeds) as app:
        app.create_administrator().find("Review")
        app.shows("Select all 3,000")
        app.tab_to("[role=grid]")
        app.press(Keys.END, Keys.SPACE)
        app.press(Keys.UP, Keys.UP, holding=Keys.SHIFT)
        app.shows("3 checked", "Customer 4000")
        assert app.script("return all('tbody tr').length") < 40
        app.fill({"Search": "customer 1500"})
        app.shows("3 of them hidden")
        app.confirm("Approve", "Delete 3 rows")
        app.shows("Settled 3 items")
        assert leeds.database.rows("SELECT count(*), max(id) FROM orders") == [
            (2999, 3997)
        ]

        app.click("Held rows")
        app.shows("products OAT-02", "name")
        app.assert_accessible()
        app.press("k", holding=Keys.CONTROL)
        app.shows("Screens", "order_lines")
        app.assert_accessible()
