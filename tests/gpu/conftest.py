import pytest

import real_gpu


@pytest.fixture
def node(make_node):
    """The machine's first GPU, which must be idle."""
    if not real_gpu.nvml():
        pytest.skip("no NVIDIA GPU")
    node = make_node(None)
    node.flags["--gpu.include"] = 0
    return node
