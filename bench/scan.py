#!/usr/bin/env python3
"""Times a scan of unchanged rows against reading them once with the engine's own client, on all three engines.

The scan is the whole command `recover`, after an earlier one has tracked every row. The client streams `SELECT *` as
text to /dev/null. Exits with 1 if a scan finds a change, misses one that is then made, or misses a limit. Needs Linux
and the programs of PostgreSQL, MariaDB and SQLite.
"""

import getpass
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from common import (
    ROWS,
    TABLE,
    BenchError,
    Run,
    call,
    describe,
    finish,
    main,
    median_ratio,
    peak_megabytes,
    server,
    unused_port,
)

MOST_TIMES_THE_READ = 2.0
MOST_MEGABYTES = 200
EXPORT = """COPY (
    SELECT id, branch_id, customer_id, status, total, note, created_at::timestamp, updated_at::timestamp FROM orders
) TO STDOUT"""


@dataclass(frozen=True)
class Database:
    engine: str
    url: str
    client: list[str]
    """The command that runs a statement, which follows it."""


@contextmanager
def mariadb(folder: Path) -> Iterator[Database]:
    port = unused_port()
    options = ["--no-defaults", f"--datadir={folder}", f"--user={getpass.getuser()}"]
    call(
        [
            "mariadb-install-db",
            *options,
            "--skip-test-db",
            "--auth-root-authentication-method=normal",
        ]
    )
    options += [
        "--bind-address=127.0.0.1",
        f"--port={port}",
        "--socket=socket",
        "--innodb-buffer-pool-size=512M",
    ]
    client = [
        "mariadb",
        "--no-defaults",
        "-h127.0.0.1",
        f"-P{port}",
        "-uroot",
        "-BN",
        "--quick",
        "--local-infile",
    ]
    program = shutil.which("mariadbd") or "/usr/sbin/mariadbd"
    with subprocess.Popen([program, *options], stderr=subprocess.DEVNULL) as process:
        try:
            create = [*client, "-e", "CREATE DATABASE shop CHARACTER SET utf8mb4"]
            while subprocess.run(create, capture_output=True, check=False).returncode:
                if process.poll() is not None:
                    raise BenchError("MariaDB did not start")
                time.sleep(0.1)
            yield Database(
                "MariaDB",
                f"mysql://root@127.0.0.1:{port}/shop",
                [*client, "shop", "-e"],
            )
        finally:
            process.kill()


@contextmanager
def filled_databases(rows: int, scratch: Path) -> Iterator[list[Database]]:
    """The same rows in each engine."""
    export, file = scratch / "orders.tsv", scratch / "shop.db"
    with (
        server(scratch / "postgres") as postgres,
        mariadb(scratch / "mariadb") as mysql,
    ):
        postgres.renew()
        for statement in (
            TABLE,
            ROWS.format(rows=rows),
            "VACUUM ANALYZE orders",
            "CHECKPOINT",
        ):
            postgres.sql(statement)
        with export.open("wb") as output:
            finish(subprocess.Popen(postgres.psql(EXPORT), stdout=output), "psql")
        table = TABLE.replace("INDEX ON", "INDEX by_customer ON").replace(
            "timestamptz", "datetime(6)"
        )
        call(
            [
                *mysql.client,
                f"{table}; LOAD DATA LOCAL INFILE '{export}' INTO TABLE orders",
            ]
        )
        call(
            [
                "sqlite3",
                file,
                table.replace("id bigint", "id integer"),
                ".mode tabs",
                f".import '{export}' orders",
            ]
        )
        psql = [
            str(postgres.programs / "psql"),
            "-XqAt",
            "-vON_ERROR_STOP=1",
            "-vFETCH_COUNT=10000",
            postgres.url(),
            "-c",
        ]
        yield [
            Database("SQLite", str(file), ["sqlite3", str(file)]),
            Database("PostgreSQL", postgres.url(), psql),
            mysql,
        ]


def timed(name: str, command: Sequence[str | Path], result: Path) -> Run:
    with result.open("wb") as output:
        start = time.monotonic()
        usage = finish(
            subprocess.Popen(command, stdout=output, stderr=subprocess.DEVNULL), name
        )
    return Run(time.monotonic() - start, {name: usage})


def measure(
    program: Path, database: Database, rows: int, rounds: int, scratch: Path
) -> bool:
    branchline: list[str | Path] = [
        program,
        "--home",
        scratch / f"home-{database.engine}",
        "--json",
    ]
    call(
        [*branchline, "init", "--db", database.url, "--domain", "shop", "--no-keychain"]
    )
    # With no triggers, only a scan can find the change that is made at the end.
    with (scratch / f"home-{database.engine}" / "branchline.toml").open(
        "a"
    ) as settings:
        settings.write('capture = "scan"\n')

    def scan(expected: Sequence[int]) -> Run:
        run = timed("recover", [*branchline, "recover"], scratch / "found.json")
        report = json.loads((scratch / "found.json").read_text())
        found = [report[count] for count in ("new", "modified", "deleted")]
        if found != expected:
            raise BenchError(
                f"on {database.engine}, a scan found {found} new, modified and deleted rows, not {expected}"
            )
        return run

    print(
        f"{database.engine}\n{describe('First scan', scan([rows, 0, 0]))}", flush=True
    )
    reads: list[Run] = []
    scans: list[Run] = []
    for _ in range(rounds):
        reads.append(
            timed(
                "client", [*database.client, "SELECT * FROM orders"], Path(os.devnull)
            )
        )
        scans.append(scan([0, 0, 0]))
        print(
            f"{describe('Read', reads[-1])}\n{describe('Scan', scans[-1])}", flush=True
        )
    call([*database.client, f"UPDATE orders SET note = 'changed' WHERE id = {rows}"])
    scan([0, 1, 0])
    ratio, peak = median_ratio(scans, reads), peak_megabytes(scans)
    print(f"Median time: {ratio:.2f} times the read (limit {MOST_TIMES_THE_READ:.0f})")
    print(f"Peak memory: {peak:.0f} MB (limit {MOST_MEGABYTES})\n")
    return ratio <= MOST_TIMES_THE_READ and peak < MOST_MEGABYTES


def compare(program: Path, rows: int, rounds: int, scratch: Path) -> bool:
    print(f"{rows:,} rows on {os.cpu_count()} cores\n", flush=True)
    with filled_databases(rows, scratch) as databases:
        kept = [
            measure(program, database, rows, rounds, scratch) for database in databases
        ]
    return all(kept)


if __name__ == "__main__":
    sys.exit(main(__doc__, compare))
