"""Recovery by domain, and comparison with upstream."""

from collections.abc import Callable

from kit.node import Database, Node
from kit.window import Window, launch

IMPORT = """
    INSERT INTO orders VALUES (7, 'New', NULL), (8, 'New', NULL), (9, 'New', NULL);
    UPDATE products SET price = '5.00' WHERE code LIKE 'TEA%';
    DELETE FROM products WHERE code = 'OAT-01'
"""
CHOICES = "return all('[type=radio]').map((it) => words(it.labels[0]))"


def found(app: Window) -> list[str]:
    return list(
        app.script(
            "return all('dl > div').map((it) => it.innerText.trim().replace(/\\s+/g, ' '))"
        )
    )


def test_a_server_recovers_only_the_chosen_domain(
    new_node: Callable[[str], Node],
) -> None:
    hq = new_node("hq").init()
    hq.init(depot := Database(hq.folder / "depot.db"))
    for domain in ("shop", "depot"):
        # Until its first scan, every row of a domain is new.
        hq.ask("--domain", domain, "recover")
    depot.run_untracked(IMPORT)
    hq.database.run_untracked("DELETE FROM order_lines")
    with launch(hq) as app:
        app.create_administrator().go("Recovery")
        app.select("Domain", "shop")
        app.shows("Domain to recover")
        assert app.script(CHOICES) == ["depot", "shop"]
        app.click("depot")
        app.click("Recover")
        app.shows("Recovered 6 changes", "Found in depot")
        assert found(app) == ["New data 3", "Modified data 2", "Deleted data 1"]
        app.assert_accessible()
        app.click("Recover")
        app.shows("Nothing was missed")
    assert hq.ask("--domain", "shop", "recover")["deleted"] == 3


def test_a_branch_compares_repairs_and_recovers_its_own_domain(
    hq: Node, leeds: Node
) -> None:
    hq.database.run_untracked(
        "UPDATE products SET price = '9.99' WHERE code = 'JAM-01'"
    )
    with launch(leeds) as app:
        app.create_administrator().go("Compare")
        app.click("Verify")
        app.shows("1 difference", "JAM-01", "3.25", "9.99")
        app.assert_accessible()
        app.click("Repair")
        app.click("Repair 1 row")
        app.shows("No differences", "Repaired 1 difference")
        assert leeds.database.content() == hq.database.content()

        leeds.database.run_untracked(IMPORT)
        app.go("Recovery")
        app.click("Recover")
        app.shows("Recovered 6 changes")
        assert app.script(CHOICES) == ["shop"]
        app.go("Sync")
        app.connect()
        app.click("Upload")
        app.shows("Uploaded 6 rows")
        assert hq.database.content() == leeds.database.content()
