"""Measures the real app: launch, long lists, a large fleet and a million-row sync. It is no test, and asserts no time."""

import argparse
import contextlib
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from kit.desktop import desktop
from kit.node import Node
from kit.window import Window, launch

NewNode = Callable[[str], Node]

# Notes the time between frames, and runs the given step in each.
FRAMES = """
    const step = %s, watch = (window.watch = { gaps: [], on: true });
    let last;
    requestAnimationFrame(function frame(now) {
        if (last) watch.gaps.push(now - last);
        last = now;
        step();
        if (watch.on) requestAnimationFrame(frame);
    });
"""
SCROLL = "((grid) => () => (grid.scrollTop += %d))(all('.grid')[0])"


@contextlib.contextmanager
def frames(app: Window, what: str, step: str = "() => {}") -> Iterator[None]:
    app.script(FRAMES % step)
    yield
    gaps = sorted(app.script("watch.on = false; return watch.gaps"))
    median, late = statistics.median(gaps), gaps[len(gaps) * 99 // 100]
    print(
        f"{what}: {len(gaps)} frames, median {median:.0f} ms, 99% {late:.0f} ms, longest {gaps[-1]:.0f} ms"
    )


@contextlib.contextmanager
def timed(what: str) -> Iterator[None]:
    start = time.monotonic()
    yield
    print(f"{what}: {time.monotonic() - start:.2f} s")


def scroll(app: Window, what: str, pixels: int) -> None:
    with frames(app, f"Scrolling {what}, {pixels} px a frame", SCROLL % pixels):
        time.sleep(5)


def starting(new_node: NewNode) -> None:
    """From the start of WebDriver, so a little more than a person waits."""
    hq = new_node("hq").init()
    with launch(hq) as app:
        app.create_administrator()
    for _ in range(5):
        start = time.monotonic()
        with launch(hq) as app:
            app.field("User name")
            print(f"Launch to login form: {time.monotonic() - start:.2f} s")
            with timed("Login to overview"):
                app.log_in()
                app.shows("Invite your first branch")


def long_list(new_node: NewNode) -> None:
    with new_node("hq").init().serving() as hq:
        hq.database.add_orders(10, 100_000)
        leeds = new_node("leeds").join(hq.invite("leeds"))
        leeds.ask("sync")
        hq.database.run("DELETE FROM orders WHERE id >= 10")
        leeds.ask("sync")
    with launch(leeds) as app:
        app.create_administrator()
        with frames(app, "While they load"), timed("Loading 100,000 deletions"):
            app.go("Review")
            app.shows("Select all 100,000")
        scroll(app, "100,000 items", 40)
        scroll(app, "100,000 items", 10_000)
        with timed("Select all"):
            app.click("Select all 100,000")
            app.shows("100,000 checked")
        for number in (77_777, 88_888):
            with frames(app, "While it searches"), timed("Search"):
                app.fill({"Search": f"customer {number}"})
                app.shows(f"Customer {number}")


def fleet(new_node: NewNode) -> None:
    with new_node("hq").init().serving() as hq:
        for number in range(1000):
            branch = new_node(f"branch{number}")
            code = hq.invite(f"Branch {number}")
            branch.ask("join", code, "--db", branch.database.path, "--no-keychain")
            branch.ask("sync")
        with launch(hq) as app:
            with timed("Login to an overview of 1,000 branches"):
                app.create_administrator().shows("1,000 branches", "Branch 0")
            scroll(app, "1,000 branches", 40)
            with frames(app, "Scrolling while every backlog changes", SCROLL % 40):
                for order in range(10, 20):
                    hq.database.add_orders(order, 1)
                    time.sleep(1)


def million_rows(new_node: NewNode) -> None:
    with new_node("hq").init().serving() as hq:
        leeds = new_node("leeds").join(hq.invite("leeds"))
        leeds.ask("sync")
        leeds.database.add_orders(10, 1_000_000)
        with launch(leeds) as app:
            app.create_administrator().connect()
            with frames(app, "During it"), timed("Uploading 1,000,000 rows"):
                app.click("Upload")
                while "Uploaded 1,000,000" not in app.text():
                    assert "Retry" not in app.text()
                    time.sleep(0.5)


def main() -> None:
    known = {it.__name__: it for it in (starting, long_list, fleet, million_rows)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=known)
    measure = known[parser.parse_args().what]
    with desktop() as screen, tempfile.TemporaryDirectory() as scratch:
        measure(lambda name: Node(screen, Path(scratch, name)))


if __name__ == "__main__":
    main()
