"""Each worker has one desktop. Each test has nodes of its own, and launches the app on one."""

from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
from kit.desktop import Desktop, desktop
from kit.node import Node


@pytest.fixture(scope="session", name="desktop")
def _desktop() -> Iterator[Desktop]:
    with desktop() as it:
        yield it


@pytest.fixture
def new_node(desktop: Desktop, tmp_path: Path) -> Callable[[str], Node]:
    return lambda name: Node(desktop, tmp_path / name)


@pytest.fixture
def hq(new_node: Callable[[str], Node]) -> Iterator[Node]:
    """A head office that runs without a window."""
    with new_node("hq").init().serving() as node:
        yield node


@pytest.fixture
def leeds(hq: Node, new_node: Callable[[str], Node]) -> Node:
    """A branch that is level with it."""
    node = new_node("leeds").join(hq.invite("leeds"))
    node.ask("sync")
    return node
