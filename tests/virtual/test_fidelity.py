"""The stand-ins for lgpio and spidev against the real packages' source."""

import ast
import inspect
import re
import tarfile
import zipfile
from functools import cache
from pathlib import Path

import shadegate.hardware.ring_ws2812
from shadegate_host.virtual import gpio, spi
from support.real_packages import package_file

# Members that serve the virtual Pi itself.
OURS = {"end_process"}


@cache
def wheel(package):
    return zipfile.ZipFile(package_file(package))


def definitions(file):
    tree = ast.parse(wheel(file.removesuffix(".py")).read(file))
    return {node.name: node for node in tree.body if hasattr(node, "name")}


def assert_accepts_no_more(stand_in, real):
    """Whatever call the stand-in takes, the real function takes too."""
    names = [argument.arg for argument in real.args.args if argument.arg != "self"]
    required = names[: len(names) - len(real.args.defaults)]
    ours = list(inspect.signature(stand_in).parameters.values())
    ours = [parameter for parameter in ours if parameter.name not in {"self", "pi"}]
    positional = [p.name for p in ours if p.kind is p.POSITIONAL_OR_KEYWORD]
    assert positional == names[: len(positional)], real.name
    assert {p.name for p in ours} <= set(names), real.name
    assert set(required) <= {p.name for p in ours if p.default is p.empty}, real.name


def public_members(stand_in):
    members = {name: value for name, value in vars(stand_in).items() if name[0] != "_"}
    return {name: value for name, value in members.items() if name not in OURS}


def test_the_gpio_module_offers_only_what_lgpio_does():
    real, source = definitions("lgpio.py"), wheel("lgpio").read("lgpio.py").decode()
    for name, member in public_members(gpio.Lgpio).items():
        if isinstance(member, type):
            assert f"class {name}(Exception)" in source
        elif callable(member):
            assert_accepts_no_more(member, real[name])
        else:
            assert re.search(rf"^{name} = {member}$", source, re.MULTILINE), name


def test_the_spi_stand_in_offers_only_what_spidev_does():
    with tarfile.open(package_file("spidev")) as archive:
        source = archive.extractfile("spidev-3.5/spidev_module.c").read().decode()
    for name, member in public_members(spi.SpiDev).items():
        assert f'{{"{name}", ({"PyCFunction" if callable(member) else "getter"})' in source
    driver = Path(shadegate.hardware.ring_ws2812.__file__).read_text()
    assert set(re.findall(r"bus\.(\w+)", driver)) == set(public_members(spi.SpiDev))
