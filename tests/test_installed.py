"""What an installation holds. `.ci/packages` also runs this on the wheel."""

import os
import shutil
import subprocess
import sysconfig
from importlib import metadata, resources

import pytest

import sapwood
from sapwood import _device
from support import base, saved_bytes


def test_the_files_for_type_checkers_and_cython_are_installed():
    package = resources.files("sapwood")
    assert all((package / name).is_file() for name in ("py.typed", "_core.pyi", "compiled.pxd"))


@pytest.mark.skipif("SAPWOOD_TEST_WHEEL" not in os.environ, reason="this is not the wheel")
def test_the_wheel_holds_the_package_alone_and_a_backend_that_loads_without_a_gpu():
    folders = {path.parts[0] for path in metadata.files("sapwood") if path.parts[0] != ".."}
    assert folders == {"sapwood", f"sapwood-{sapwood.__version__}.dist-info"}
    assert _device.LIBRARY.is_file()
    model = sapwood.GradientBoostingRegressor(n_estimators=5)
    on_host = saved_bytes(model.fit(*base()))
    try:
        outcome = saved_bytes(model.set_params(device="cuda").fit(*base()))
    except RuntimeError as error:
        outcome = str(error)
    assert outcome == on_host or "driver" in outcome


def test_the_command_is_installed():
    command = shutil.which("sapwood", path=sysconfig.get_path("scripts"))
    done = subprocess.run([command, "--help"], capture_output=True, text=True, check=True)
    assert "predict" in done.stdout
