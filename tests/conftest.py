import contextlib

import pytest

pytest.register_assert_rewrite("harness")

from harness import Node  # noqa: E402 (must follow the line above)


@pytest.fixture
def make_node():
    """Makes nodes, as Node() does, and stops their daemons after the test."""
    with contextlib.ExitStack() as stack:
        yield lambda *arguments, **script: stack.enter_context(Node(*arguments, **script))


@pytest.fixture
def node(make_node):
    """One healthy fake GPU."""
    return make_node()
