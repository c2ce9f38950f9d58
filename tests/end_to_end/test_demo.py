import json
import subprocess
import sys
from pathlib import Path

import pytest
from matplotlib.image import imread

from shadegate_host.cli import main
from shadegate_host.demo.broker import free_port
from shadegate_host.demo.cast import ENROLLED, VISITORS
from shadegate_host.demo.script import Outcome
from shadegate_host.virtual.board import PinChange

DEMO = [Path(sys.executable).with_name("shadegate-host"), "demo"]


def assert_every_visitor_got_their_due(stdout, folder):
    messages = [json.loads(line) for line in stdout.splitlines()]
    decisions = [m["payload"] for m in messages if m["topic"] == "shadegate/demo/decision"]
    enrolled, *prints, screen, bust, stranger = (d["reason"] for d in decisions if d["final"])
    assert (enrolled, prints, stranger) == ("granted", ["spoof"] * 3, "unknown_person")
    assert bust == "unsure"
    assert "no_eye_reflection" in [d["detail"] for d in decisions]
    assert screen in {"spoof", "unsure"}
    assert [d["person"] for d in decisions if d["granted"]] == [ENROLLED]
    locks = [m["payload"]["lock"] for m in messages if m["topic"] == "shadegate/demo/state"]
    assert locks == ["locked", "unlocked", "locked"]
    pictures = list((folder / "build" / "demo").glob("*.png"))
    assert len(pictures) == 7
    assert all(imread(picture).std() > 0.1 for picture in pictures)


def test_the_demo_plays_on_its_embedded_broker(tmp_path):
    result = subprocess.run(DEMO, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    assert "unlocked at" in result.stderr
    assert_every_visitor_got_their_due(result.stdout, tmp_path)


def test_the_demo_plays_on_mosquitto_and_stays_until_stopped(tmp_path, mosquitto):
    command = [*DEMO, "--broker", f"localhost:{mosquitto.port}", "--stay"]
    with (
        (tmp_path / "stdout").open("w") as stdout,
        subprocess.Popen(command, cwd=tmp_path, stdout=stdout, stderr=subprocess.PIPE) as demo,
    ):
        try:
            assert any(b"idles on" in line for line in demo.stderr)
            with pytest.raises(subprocess.TimeoutExpired):
                demo.wait(1)
        finally:
            demo.terminate()
        assert demo.wait() == 0
    assert_every_visitor_got_their_due((tmp_path / "stdout").read_text(), tmp_path)


def test_a_broker_that_is_not_there_is_one_message(tmp_path):
    command = [*DEMO, "--broker", f"127.0.0.1:{free_port()}"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 2
    assert "cannot subscribe at 127.0.0.1" in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize("address", ["localhost", "localhost:0", "localhost:70000", 'a"b:1883'])
def test_a_malformed_broker_is_refused(address, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["demo", "--broker", address])
    assert "is not like localhost:1883" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("visitor", "reason", "person", "relay"),
    [
        (0, "granted", ENROLLED, []),
        (0, "granted", ENROLLED, [1]),
        (0, "granted", "somebody-else", [1, 0]),
        (1, "unsure", None, []),
        (1, "spoof", None, [1, 0]),
    ],
)
def test_a_wrong_decision_or_relay_movement_fails_the_demo(visitor, reason, person, relay):
    changes = [PinChange(0.0, 17, level) for level in relay]
    assert not Outcome(VISITORS[visitor], {"reason": reason, "person": person}, changes).is_right
