"""What the benchmarks share: the table, a throwaway PostgreSQL, timed processes and the command line."""

import argparse
import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent

TABLE = """
    CREATE TABLE orders (
        id bigint PRIMARY KEY, branch_id int, customer_id int, status text,
        total numeric(12, 2), note text, created_at timestamptz, updated_at timestamptz
    );
    CREATE INDEX ON orders (customer_id)
"""
# A note is 3 to 12 words out of 100, so that it compresses about as well as real ones.
ROWS = """
    SELECT setseed(0.5);
    WITH vocabulary AS (SELECT array_agg(left(md5(n::text), 3 + n % 6)) AS words FROM generate_series(1, 100) AS n)
    INSERT INTO orders
    SELECT id, ceil(random() * 20), ceil(random() * 50000),
           (ARRAY['new', 'paid', 'shipped', 'delivered', 'cancelled'])[ceil(random() * 5)], random() * 2000,
           array_to_string(ARRAY(SELECT words[ceil(random() * 100)] FROM generate_series(1, 3 + id % 10)), ' '),
           placed, placed + random() * interval '3 days'
    FROM vocabulary, generate_series(1, {rows}) AS id,
         LATERAL (SELECT timestamptz '2025-01-01 00:00+00' + (id + random()) * interval '30 s') AS moment(placed)
"""


class BenchError(Exception):
    """Something that ends the benchmark with one message."""


def call(command: Sequence[str | Path], user: str | None = None) -> str:
    """Runs a program to its end, and returns what it printed."""
    done = subprocess.run(
        command, capture_output=True, text=True, user=user, cwd="/", check=False
    )
    if done.returncode != 0:
        raise BenchError(
            f"{command[0]} exited with {done.returncode}: {done.stderr.strip()}"
        )
    return done.stdout.strip()


def postgres_programs() -> Path:
    debian = sorted(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"),
        key=lambda path: float(path.parts[-3]),
    )
    initdb = shutil.which("initdb") or (debian[-1] if debian else None)
    if initdb is None:
        raise BenchError("PostgreSQL is not installed. Run scripts/install-tools.")
    return Path(initdb).resolve().parent


def unused_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@dataclass(frozen=True)
class Server:
    programs: Path
    port: int

    def url(self, database: str = "shop") -> str:
        return f"postgres://postgres@127.0.0.1:{self.port}/{database}"

    def psql(self, statement: str, database: str = "shop") -> list[str]:
        return [
            str(self.programs / "psql"),
            "-XqAt",
            "-vON_ERROR_STOP=1",
            "-c",
            statement,
            self.url(database),
        ]

    def sql(self, statement: str, database: str = "shop") -> str:
        return call(self.psql(statement, database))

    def renew(self) -> None:
        """Makes the database afresh from template1, and leaves the server nothing to write out during a timed run."""
        for statement in "DROP DATABASE IF EXISTS shop (FORCE)", "CREATE DATABASE shop":
            self.sql(statement, "postgres")
        self.sql("CHECKPOINT")


@contextmanager
def server(folder: Path) -> Iterator[Server]:
    programs, port = postgres_programs(), unused_port()
    # PostgreSQL refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None
    folder.mkdir()
    if user:
        shutil.chown(folder, user)
    call(
        [
            programs / "initdb",
            "--no-sync",
            "--auth=trust",
            "-Upostgres",
            "-EUTF8",
            "--locale=C",
            folder,
        ],
        user,
    )
    settings = (
        f"-h 127.0.0.1 -p {port} -k '' -c shared_buffers=512MB -c max_wal_size=4GB"
    )
    call(
        [
            programs / "pg_ctl",
            "start",
            "-D",
            folder,
            "-l",
            folder / "log",
            "-o",
            settings,
        ],
        user,
    )
    try:
        yield Server(programs, port)
    finally:
        call([programs / "pg_ctl", "stop", "-D", folder, "-m", "immediate"], user)


@dataclass(frozen=True)
class Usage:
    """What one process took."""

    megabytes: float
    processor_seconds: float


@dataclass(frozen=True)
class Run:
    seconds: float
    processes: dict[str, Usage]


def finish(
    process: subprocess.Popen[bytes], name: str, *, must_succeed: bool = True
) -> Usage:
    """Waits for a process, and takes its peak memory from the kernel, which misses no short peak."""
    _, status, used = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if must_succeed and process.returncode != 0:
        raise BenchError(f"{name} exited with {process.returncode}")
    return Usage(used.ru_maxrss * 1024 / 1e6, used.ru_utime + used.ru_stime)


def describe(name: str, run: Run) -> str:
    parts = (
        f"{key}: {use.megabytes:.0f} MB, {use.processor_seconds:.2f} s CPU"
        for key, use in run.processes.items()
    )
    return f"{name:<11}{run.seconds:6.2f} s   {'; '.join(parts)}"


def median_ratio(runs: Sequence[Run], yardsticks: Sequence[Run]) -> float:
    ours, theirs = (
        statistics.median(run.seconds for run in side) for side in (runs, yardsticks)
    )
    return ours / theirs


def peak_megabytes(runs: Sequence[Run]) -> float:
    return max(use.megabytes for run in runs for use in run.processes.values())


def build() -> Path:
    command = ["cargo", "build", "--release", "--locked", "-p", "branchline"]
    if subprocess.run(command, cwd=PROJECT, check=False).returncode != 0:
        raise BenchError("the build failed")
    return (
        PROJECT
        / os.environ.get("CARGO_TARGET_DIR", "target")
        / "release"
        / "branchline"
    )


def main(description: str, compare: Callable[[Path, int, int, Path], bool]) -> int:
    """`compare` gets the program, the rows, the rounds and a scratch folder, and says whether the limits were kept."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument(
        "--rounds", type=int, default=3, help="how often to time each (default: 3)"
    )
    parser.add_argument(
        "--program",
        type=Path,
        help="a branchline program to time, instead of building one",
    )
    options = parser.parse_args()
    if options.rows < 1 or options.rounds < 1:
        parser.error("--rows and --rounds must be at least 1")
    try:
        program = options.program.resolve() if options.program else build()
        with tempfile.TemporaryDirectory(prefix="bench-") as scratch:
            Path(scratch).chmod(0o711)
            return (
                0
                if compare(program, options.rows, options.rounds, Path(scratch))
                else 1
            )
    except (BenchError, OSError) as error:
        print(f"{parser.prog}: {error}", file=sys.stderr)
        return 1
