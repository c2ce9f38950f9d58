import os
import subprocess
import sys
import sysconfig
import zipfile

import pytest

from shadegate.errors import ShadegateError
from shadegate.hardware.pins import Input, Output
from shadegate_host.virtual.pi import VirtualPi
from support.real_packages import LGPIO_ABI, package_file


@pytest.mark.parametrize("rest", [False, True])
def test_an_output_never_passes_through_the_other_level(pi, rest):
    pi.board.write(17, rest)
    before = pi.board.history(17)
    Output(17, initial=rest)
    assert pi.board.history(17) == before


def test_an_output_left_high_by_a_crash_takes_its_initial_level(pi):
    pi.board.write(17, True)
    Output(17, initial=False)
    assert pi.board.level(17) == 0


@pytest.mark.parametrize(("pull", "open_level"), [("up", True), ("down", False)])
def test_an_input_follows_its_pull_until_a_switch_closes(pi, pull, open_level):
    button = Input(16, pull)
    assert button.read() is open_level
    pi.board.drive(16, not open_level)
    assert button.read() is not open_level


def test_a_busy_pin_is_named(pi):
    with pi.board.claim(17), pytest.raises(ShadegateError, match=r"GPIO17 .*busy.*stop"):
        Output(17, initial=False)


def test_a_missing_module_names_the_package(monkeypatch):
    monkeypatch.setitem(sys.modules, "lgpio", None)
    with pytest.raises(ShadegateError, match="python3-lgpio"):
        Input(16, "up")


@pytest.mark.parametrize("rest", [False, True])
def test_a_released_output_is_pulled_to_its_rest_level(tmp_path, rest):
    pi = VirtualPi(tmp_path)
    with pi.installed():
        Output(17, initial=rest).set(not rest)
    assert not pi.board.is_output(17)
    assert (pi.board.pull(17), pi.board.level(17)) == (rest, rest)


@pytest.mark.skipif(sysconfig.get_config_var("SOABI") != LGPIO_ABI, reason=f"it needs {LGPIO_ABI}")
@pytest.mark.parametrize("folder", ["unwritable", "with another's pipe", "deleted"])
def test_the_real_lgpio_loads_in_any_folder(tmp_path, folder):
    zipfile.ZipFile(package_file("lgpio")).extractall(tmp_path / "lib")
    (tmp_path / "shared/.lgd-nfy0").mkdir(parents=True)  # as hard to replace as root's file
    (tmp_path / "gone").mkdir()
    start = {"unwritable": "/proc", "deleted": tmp_path / "gone"}.get(folder, tmp_path / "shared")
    program = f"""
import os
from shadegate.hardware import pins
{"os.rmdir(os.getcwd())" if folder == "deleted" else ""}
print(pins._import_lgpio().get_module_version(), os.getcwd())
"""
    environment = os.environ | {"PYTHONPATH": f"{tmp_path}/lib", "TMPDIR": f"{tmp_path}/shared"}
    command = [sys.executable, "-c", program]
    said = subprocess.check_output(command, cwd=start, env=environment, text=True)
    assert said.split() == ["lgpio.py_0.2.2.0", "/" if folder == "deleted" else str(start)]
    assert [path.name for path in (tmp_path / "shared").iterdir()] == [".lgd-nfy0"]
