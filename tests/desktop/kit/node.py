"""A node and its SQLite database, as the command line and the shop's application see them."""

import contextlib
import functools
import json
import sqlite3
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .base import PATIENCE_SECONDS, PROGRAMS, accepts, free_port, running, wait_for
from .desktop import Desktop

SHOP = """
    CREATE TABLE products (
        code TEXT PRIMARY KEY NOT NULL, name TEXT NOT NULL, price TEXT, note TEXT
    );
    CREATE TABLE orders (id INTEGER PRIMARY KEY, customer TEXT NOT NULL, note TEXT);
    CREATE TABLE order_lines (
        id INTEGER PRIMARY KEY, order_id INTEGER NOT NULL REFERENCES orders, item TEXT
    );
    INSERT INTO products VALUES
        ('TEA-01', 'Breakfast tea', '3.80', NULL), ('TEA-02', 'Earl Grey', '4.10', ''),
        ('JAM-01', 'Damson jam', '3.25', 'Seasonal'), ('JAM-02', 'Marmalade', '2.95', NULL),
        ('OAT-01', 'Oatcakes', '1.90', NULL), ('HON-01', 'Heather honey', '7.50', 'Local');
    INSERT INTO orders VALUES (1, 'A. Okafor', NULL), (2, 'M. Lindqvist', 'Collects');
    INSERT INTO order_lines VALUES (1, 1, 'TEA-01'), (2, 1, 'JAM-01'), (3, 2, 'HON-01');
"""
TABLES = ("products", "orders", "order_lines")
# Exit codes of a command that worked, with and without something to review.
DONE = (0, 5)


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path

    def _open(self) -> "contextlib.closing[sqlite3.Connection]":
        return contextlib.closing(sqlite3.connect(self.path, timeout=PATIENCE_SECONDS))

    def run(self, script: str) -> "Database":
        with self._open() as connection:
            connection.executescript(script)
        return self

    def rows(self, query: str) -> list[Any]:
        with self._open() as connection:
            return connection.execute(query).fetchall()

    def column(self, query: str) -> list[Any]:
        return [row[0] for row in self.rows(query)]

    def content(self) -> list[list[Any]]:
        return [self.rows(f"SELECT * FROM {table} ORDER BY 1") for table in TABLES]

    def add_orders(self, first: int, count: int) -> None:
        """With notes that do not compress."""
        self.run(f"""
            WITH RECURSIVE n(id) AS (
                SELECT {first} UNION ALL SELECT id + 1 FROM n WHERE id < {first + count - 1}
            )
            INSERT INTO orders SELECT id, 'Customer ' || id, hex(randomblob(20)) FROM n
        """)

    def run_untracked(self, script: str) -> None:
        """Changes rows as an import would that drops the triggers first."""
        triggers = self.rows(
            "SELECT name, sql FROM sqlite_schema WHERE type = 'trigger'"
        )
        drop = "".join(f'DROP TRIGGER "{name}";' for name, _ in triggers)
        create = "".join(f"{sql};" for _, sql in triggers)
        self.run(f"BEGIN IMMEDIATE; {drop} {script}; {create} COMMIT")


class Node:
    def __init__(self, desktop: Desktop, folder: Path) -> None:
        folder.mkdir(parents=True)
        self.desktop, self.folder, self.home = desktop, folder, folder / "home"
        self.environment = {**desktop.environment, "BRANCHLINE_HOME": str(self.home)}
        self.database = Database(folder / "shop.db")

    @functools.cached_property
    def port(self) -> int:
        return free_port()

    def ask(self, *words: str | Path) -> Any:
        """The document that a command prints."""
        done = subprocess.run(
            [PROGRAMS / "branchline", "--json", *words],
            env=self.environment,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode in DONE, f"{words}: {done.stderr}{done.stdout}"
        return json.loads(done.stdout)

    def init(self, database: Database | None = None) -> "Node":
        path = (database or self.database).run(SHOP).path
        listen = f"127.0.0.1:{self.port}"
        self.ask("--domain", path.stem, "init", "--db", path, "--listen", listen)
        return self

    def invite(self, name: str, port: int | None = None) -> str:
        address = f"127.0.0.1:{port or self.port}"
        return str(
            self.ask("--domain", "shop", "invite", name, "--address", address)["code"]
        )

    def join(self, code: str) -> "Node":
        self.ask("join", code, "--db", self.database.path)
        return self

    def configure(self, text: str) -> None:
        with (self.home / "branchline.toml").open("a") as file:
            file.write(f"\n{text}\n")

    @contextlib.contextmanager
    def serving(self) -> Iterator["Node"]:
        command = [PROGRAMS / "branchline", Path("run")]
        with running(command, self.environment, self.folder / "run.log"):
            wait_for("the server", lambda: accepts(self.port))
            yield self
