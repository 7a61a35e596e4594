import subprocess
import sys

import pytest

import loaderlab

SCRIPT = """
import multiprocessing, sys, warnings
import torch

def state():
    return (torch.get_rng_state().tolist(), torch.get_num_threads(), list(sys.path),
            multiprocessing.get_start_method(allow_none=True), list(warnings.filters))

before = state()
import loaderlab
assert all(callable(getattr(loaderlab, name)) for name in loaderlab.__all__)
assert state() == before
print(sorted({"jupyterlab", "matplotlib", "boto3", "wids", "ipywidgets"} & set(sys.modules)))
"""


def test_importing_the_library_is_light_and_changes_no_global_state():
    result = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, encoding="utf-8")
    assert result.stdout == "[]\n", result.stderr


def test_an_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="no attribute 'tracee'"):
        _ = loaderlab.tracee
