"""A package is a library wherever it is installed. Its own globals are not the loader's state."""

import sys
from types import ModuleType

import pytest

from loaderlab.inspecting.reach import is_library


@pytest.mark.parametrize(
    ("name", "file", "expected"),
    [
        ("layered", "/opt/base/lib/python3.12/site-packages/layered.py", True),
        ("debian", "/usr/lib/python3/dist-packages/debian.py", True),
        ("torch.built_here", "/home/ada/pytorch/torch/built_here.py", True),
        ("augment", "/home/ada/project/augment.py", False),
        ("torch_helpers", "/home/ada/site-packages-notes/torch_helpers.py", False),
    ],
)
def test_a_library_may_lie_outside_this_environment(name, file, expected, monkeypatch):
    monkeypatch.setitem(sys.modules, name, module := ModuleType(name))
    module.__file__ = file
    assert is_library.__wrapped__(name) == expected
