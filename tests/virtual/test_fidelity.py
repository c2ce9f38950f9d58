"""The stand-ins, and so every call made on them, against the real packages' source."""

import ast
import inspect
import re
import tarfile
import zipfile
from functools import cache
from pathlib import Path

import pytest

import shadegate.hardware.camera
import shadegate.hardware.ring_ws2812
from shadegate_host.virtual import camera, gpio, spi
from support.optics import open_camera
from support.real_packages import package_file

# Members that serve the virtual Pi itself.
OURS = {"end_process", "metadata", "read_out", "released"}


@cache
def wheel(package):
    return zipfile.ZipFile(package_file(package))


def definitions(file, class_name=None):
    """The last of each name, since overloads come before the function itself."""
    tree = ast.parse(wheel(re.split("[/.]", file)[0]).read(file))
    if class_name:
        (tree,) = (node for node in tree.body if getattr(node, "name", None) == class_name)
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


@pytest.mark.parametrize(
    ("stand_in", "file", "class_name", "constructed"),
    [
        (camera.Picamera2, "picamera2/picamera2.py", "Picamera2", True),
        (camera.CompletedRequest, "picamera2/request.py", "CompletedRequest", False),
        (camera.MappedArray, "picamera2/request.py", "MappedArray", True),
    ],
)
def test_a_class_offers_only_what_the_real_one_does(stand_in, file, class_name, constructed):
    real = definitions(file, class_name)
    members = public_members(stand_in) | ({"__init__": stand_in.__init__} if constructed else {})
    assert members
    for name, member in members.items():
        is_property = any(ast.unparse(line) == "property" for line in real[name].decorator_list)
        assert isinstance(member, property) == is_property, name
        if not is_property:
            assert_accepts_no_more(member, real[name])


def test_the_gpio_module_offers_only_what_lgpio_does():
    real, source = definitions("lgpio.py"), wheel("lgpio").read("lgpio.py").decode()
    for name, member in public_members(gpio.Lgpio).items():
        if isinstance(member, type):
            assert f"class {name}(Exception)" in source
        elif callable(member):
            assert_accepts_no_more(member, real[name])
        else:
            assert re.search(rf"^{name} = {member}$", source, re.MULTILINE), name


def test_the_driver_uses_only_attributes_that_the_real_classes_have():
    source = Path(shadegate.hardware.camera.__file__).read_text()
    exported = wheel("picamera2").read("picamera2/__init__.py").decode()
    for pattern, real in [
        (r"_device\.(\w+)", definitions("picamera2/picamera2.py", "Picamera2")),
        (r"request\.(\w+)", definitions("picamera2/request.py", "CompletedRequest")),
        (r"mapped\.(\w+)", definitions("picamera2/request.py", "MappedArray")),
        (r"picamera2\.(\w+)\(", re.findall(r"\w+", exported)),
    ]:
        used = set(re.findall(pattern, source))
        assert used
        assert used <= set(real)


def test_the_driver_asks_for_streams_that_picamera2_knows(pi, monkeypatch):
    asked = []
    configure = camera.Picamera2.configure
    monkeypatch.setattr(
        camera.Picamera2, "configure", lambda *call: (asked.append(call[1]), configure(*call))
    )
    with open_camera():
        (configuration,) = asked
    real = definitions("picamera2/picamera2.py", "Picamera2")
    formats = wheel("picamera2").read("picamera2/formats.py").decode()
    for stream in (configuration["main"], configuration["raw"]):
        assert f'"{stream["format"]}"' in formats
        assert all(repr(key) in ast.unparse(real["_make_initial_stream_config"]) for key in stream)
    assert all(
        repr(key) in ast.unparse(real["check_camera_config"]) for key in configuration["sensor"]
    )


def test_the_spi_stand_in_offers_only_what_spidev_does():
    with tarfile.open(package_file("spidev")) as archive:
        source = archive.extractfile("spidev-3.5/spidev_module.c").read().decode()
    for name, member in public_members(spi.SpiDev).items():
        assert f'{{"{name}", ({"PyCFunction" if callable(member) else "getter"})' in source
    driver = Path(shadegate.hardware.ring_ws2812.__file__).read_text()
    assert set(re.findall(r"bus\.(\w+)", driver)) == set(public_members(spi.SpiDev))
