import http.client
import json
import signal
import subprocess
import sys

import pytest

from stairwise.design import Factor, FactorSpace, make_plan, save_plan
from stairwise.errors import InputError
from stairwise.station import serve_station

TAP = json.dumps({"id": "one", "action": "demo"})
JSON = {"Content-Type": "application/json"}


def test_only_its_own_page_with_the_token_can_tap(tmp_path):
    save_plan(make_plan(FactorSpace("test", (Factor("cup", ("a", "b")),)), "stair", 4), tmp_path / "plan.yaml")
    options = ["--plan", tmp_path / "plan.yaml", "--port", "0", "--token", "a;b&c"]
    with subprocess.Popen([sys.executable, "-m", "stairwise", "station", *options], stderr=subprocess.PIPE) as station:
        try:
            _, _, address, link = station.stderr.readline().decode().split()[-1].split("/")

            def ask(path, body=None, **headers):
                connection = http.client.HTTPConnection(address, timeout=20)
                connection.request("POST" if body else "GET", path, body, headers)
                response = connection.getresponse()
                response.content = response.read()
                connection.close()
                return response

            assert address.startswith("127.0.0.1:")
            assert [ask(path).status for path in ("/", "/api/collect", "/?token=wrong")] == [401] * 3
            cookie = ask(f"/{link}").getheader("set-cookie")
            assert "HttpOnly" in cookie
            own = JSON | {"Cookie": cookie.partition(";")[0]}
            refused = [
                (401, TAP, JSON),
                (403, TAP, own | {"Origin": "http://elsewhere.example"}),
                (403, TAP, own | {"Host": "elsewhere.example"}),
                (415, TAP, own | {"Content-Type": "text/plain"}),
                (413, TAP + " " * 2**14, own),
                (413, TAP, own | {"Transfer-Encoding": "chunked"}),
                (422, TAP[:-1], own),
                (422, TAP[:-1] + ', "late": NaN}', own),
                (409, TAP.replace("demo", "undo"), own),
            ]
            assert [ask("/api/collect", body, **h).status for _, body, h in refused] == [s for s, _, _ in refused]
            assert not (tmp_path / "plan.progress.json").exists()
            assert [ask(path, **own).status for path in ("/trials", "/static/..%2Fserver.py")] == [404, 404]
            assert "frame-ancestors 'none'" in ask("/collect", **own).getheader("content-security-policy")
            assert [json.loads(ask("/api/collect", TAP, **own).content)["done"] for _ in range(2)] == [1, 1]
            with pytest.raises(InputError, match="Cannot listen"):
                serve_station(plan=tmp_path / "plan.yaml", port=int(address.partition(":")[2]))
        finally:
            station.send_signal(signal.SIGINT)
        assert not station.stderr.read()
    assert station.returncode == 0


def test_it_does_not_open_to_the_network_without_a_token(tmp_path):
    with pytest.raises(InputError, match="needs a token"):
        serve_station(plan=tmp_path / "plan.yaml", host="0.0.0.0")
