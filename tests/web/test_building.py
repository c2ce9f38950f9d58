from concurrent.futures import ThreadPoolExecutor

from support.broker import eventually
from support.server import Api, Server


def test_the_demonstration_admits_refuses_and_enrols_at_a_door(tmp_path, model_folder):
    with Server(tmp_path / "log", "building") as server:
        assert Api(server.url).get("model").status_code == 404
        api = server.first_administrator()
        assert (
            api.get("model").is_success and "Screen flash" in api.get(f"{server.url}console").text
        )
        api.await_doors("front", "workshop")
        eventually(
            lambda: api.read("doors/front")["state"]["health"]["camera"] == "ok", every_s=0.2
        )

        def visit(visitor, door="front"):
            return api.call("POST", "demonstration/visits", {"visitor": visitor, "door": door})

        assert visit("office", "workshop")["reason"] == "wrong_door"
        assert visit("print")["reason"] == "spoof"
        with ThreadPoolExecutor(1) as pool:
            taken = pool.submit(
                api.call, "POST", "captures/door", {"door": "front", "take": "face"}
            )
            eventually(lambda: api.read("doors/front")["state"]["enrolling"], every_s=0.1)
            visit("admiral")
        body = {"id": "7", "name": "The admiral", "groups": ["Office"], "consent": "2026-01-05"}
        api.call("POST", "people", body | {"captures": [taken.result()["capture"]]})
        api.await_doors("front")
        assert visit("admiral")["text"] == "admitted The admiral by face"
