#!/usr/bin/env python3
"""Times a first load from PostgreSQL to PostgreSQL against a plain COPY pipe.

Builds the release program, starts two throwaway servers with default durability, and fills the same empty, indexed
table in turn by the pipe and by Branchline. Branchline's time is that of the first `download`, which includes head
office's first scan. Setting up reads no rows, and is shown apart. Exits with 1 if the tables differ or a limit is missed.
Needs Linux and PostgreSQL's programs.
"""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

from common import (
    ROWS,
    TABLE,
    BenchError,
    Run,
    Server,
    call,
    describe,
    finish,
    main,
    median_ratio,
    peak_megabytes,
    server,
    unused_port,
)

MOST_TIMES_THE_PIPE = 2.0
MOST_MEGABYTES = 200
DIGEST = "SELECT count(*), sum(hashtextextended(orders::text, 0)) FROM orders"


def copy_pipe(head_office: Server, branch: Server) -> Run:
    start = time.monotonic()
    reader = subprocess.Popen(
        head_office.psql("COPY orders TO STDOUT (FORMAT binary)"),
        stdout=subprocess.PIPE,
    )
    writer = subprocess.Popen(
        branch.psql("COPY orders FROM STDIN (FORMAT binary)"), stdin=reader.stdout
    )
    if reader.stdout:
        reader.stdout.close()
    processes = {
        name: finish(process, name)
        for name, process in (("psql in", writer), ("psql out", reader))
    }
    return Run(time.monotonic() - start, processes)


def wait_until_listening(service: subprocess.Popen[bytes], port: int) -> None:
    deadline = time.monotonic() + 60
    while service.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.005)
    raise BenchError("branchline run did not start to listen")


def branchline(program: Path, homes: Path, head_office: Server, branch: Server) -> Run:
    port = unused_port()
    address = f"127.0.0.1:{port}"
    homes.mkdir()
    log = homes / "log"

    def command(home: str, *words: str) -> list[str | Path]:
        return [program, "--home", homes / home, *words]

    start = time.monotonic()
    call(
        command(
            "hq",
            "init",
            "--db",
            head_office.url(),
            "--domain",
            "shop",
            "--listen",
            address,
        )
    )
    with (
        log.open("wb") as output,
        subprocess.Popen(command("hq", "run"), stdout=output, stderr=output) as service,
    ):
        try:
            wait_until_listening(service, port)
            code = call(command("hq", "invite", "branch", "--address", address))
            call(command("branch", "join", code, "--db", branch.url()))
            print(f"Set-up     {time.monotonic() - start:6.2f} s")
            start = time.monotonic()
            download = finish(
                subprocess.Popen(
                    command("branch", "download"), stdout=output, stderr=output
                ),
                "download",
            )
            seconds = time.monotonic() - start
            service.terminate()
            return Run(
                seconds,
                {
                    "download": download,
                    "run": finish(service, "run", must_succeed=False),
                },
            )
        except BenchError as error:
            raise BenchError(f"{error}\n{log.read_text()}") from error
        finally:
            service.kill()


def compare(program: Path, rows: int, rounds: int, scratch: Path) -> bool:
    """Prints every run and the verdict, and returns whether both limits were kept."""
    pipes: list[Run] = []
    loads: list[Run] = []
    with server(scratch / "hq") as head_office, server(scratch / "branch") as branch:
        branch.sql(TABLE, "template1")
        for statement in TABLE, ROWS.format(rows=rows), "VACUUM ANALYZE orders":
            head_office.sql(statement, "template1")
        expected = head_office.sql(DIGEST, "template1")

        def checked(name: str, run: Run) -> Run:
            found = branch.sql(DIGEST)
            if found != expected:
                raise BenchError(
                    f"after {name}, the branch's count and digest are {found}, not {expected}"
                )
            print(describe(name, run), flush=True)
            return run

        for number in range(rounds):
            head_office.renew()
            branch.renew()
            pipes.append(checked("COPY pipe", copy_pipe(head_office, branch)))
            branch.renew()
            loads.append(
                checked(
                    "Branchline",
                    branchline(
                        program, scratch / f"homes-{number}", head_office, branch
                    ),
                )
            )

    ratio, peak = median_ratio(loads, pipes), peak_megabytes(loads)
    print(f"{rows:,} rows on {os.cpu_count()} cores, equal after every run")
    print(f"Median time: {ratio:.2f} times the pipe (limit {MOST_TIMES_THE_PIPE:.0f})")
    print(f"Peak memory: {peak:.0f} MB in one process (limit {MOST_MEGABYTES})")
    return ratio <= MOST_TIMES_THE_PIPE and peak < MOST_MEGABYTES


if __name__ == "__main__":
    sys.exit(main(__doc__, compare))
