"""The API as a program in another language meets it."""

import asyncio
import gzip
import json
import re
import socket
import threading
from contextlib import ExitStack
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import quote, urlsplit

import pytest
from checkout import CHECKOUT
from daemons import eventually
from prometheus_client.parser import text_string_to_metric_families

from lightbin import InputError, LightbinError, Node
from lightbin.node.http import client, group
from lightbin.node.http.messages import Request
from lightbin.node.http.openapi import ENDPOINTS
from lightbin.node.http.questions import Questions
from lightbin.node.http.server import MAX_BODY_BYTES, serve
from lightbin.node.net.transports import Address

MANUAL = (CHECKOUT / "docs" / "http-api.md").read_text()


def fetch(url, path, body=None, **headers):
    connection = HTTPConnection(urlsplit(url).netloc, timeout=60)
    payload = json.dumps(body) if isinstance(body, dict) else body
    names = {name.replace("_", "-"): value for name, value in headers.items()}
    connection.request("GET" if body is None else "POST", path, payload, names)
    with connection.getresponse() as response:
        response.text = response.read().decode()
    connection.close()
    return response


@pytest.fixture
def api(ann, served):
    with served(ann) as url:
        token = (ann.home / "api-token").read_text().strip()

        def call(path, body=None, **headers):
            return fetch(url, path, body, **{"Authorization": f"Bearer {token}", **headers})

        call.url, call.token = url, token
        yield call


def test_every_endpoint_needs_the_token(api, ann):
    assert api.url.startswith("http://127.0.0.1:")
    assert (ann.home / "api-token").stat().st_mode & 0o077 == 0
    for path, body in [
        ("/metrics", None),
        ("/v1/events", None),
        *((e.path, {} if e.method == "POST" else None) for e in ENDPOINTS),
    ]:
        assert fetch(api.url, f"{path}?token={api.token}", body).status == 401
        for wrong in ("Bearer ", f"Bearer {api.token[:-1]}", "Bearer é"):
            assert api(path, body, Authorization=wrong).status == 401


def test_other_sites_are_refused_even_with_no_token(ann, served):
    with served(ann, needs_token=False) as url:
        assert fetch(url, "/v1/status").status == 200
        assert fetch(url, "/v1/status", Host="localhost:1").status == 200
        for host in ("rebound.example", "127.0.0.1.example", "[", ""):
            assert fetch(url, "/v1/status", Host=host).status in (400, 403)
        for origin in ("http://site.example", "http://127.0.0.1:1", "null"):
            assert fetch(url, "/v1/objects/add", {"objects": ["o"]}, Origin=origin).status == 403
        assert fetch(url, "/v1/objects/add", {"objects": ["o"]}, Origin=url).status == 200
        assert "default-src 'none'" in fetch(url, "/").headers["Content-Security-Policy"]


async def test_only_loopback_can_do_without_a_token(ann):
    async with Node(ann.home) as node:
        with pytest.raises(InputError, match="only on loopback"):
            await serve(node, listen="0.0.0.0:0", needs_token=False).__aenter__()


def test_bad_requests_get_a_clear_error(api):
    for path, body, status, why in [
        ("/v1/scores?limit=-1", None, 400, "limit"),
        ("/v1/scores?odrer=best", None, 400, "odrer"),
        ("/v1/explanation", None, 400, "object"),
        ("/v1/objects/add", b"{", 400, "truncated"),
        ("/v1/objects/add", b'{"objects": ["\xff"]}', 400, "(?i)utf-8"),
        ("/v1/objects/add", {"objects": "o1"}, 400, "array"),
        ("/v1/answers", {"object": "o1", "opinion": 7}, 400, "True, False"),
        ("/v1/answers", {"object": "o1", "opinion": True}, 409, "no question"),
        ("/v1/group/leave", None, 405, "Not Allowed"),
        ("/v1/nothing", None, 404, "Not Found"),
    ]:
        response = api(path, body)
        assert response.status == status, path
        assert re.search(why, json.loads(response.text)["error"])
    assert api("/v1/objects/add", b"", Content_Length=str(MAX_BODY_BYTES + 1)).status == 413


def connect(url):
    return socket.create_connection(Address.parse(urlsplit(url).netloc), timeout=60)


def test_a_body_that_cannot_be_read_is_the_callers_fault(api, caplog):
    for body in (b"not gzip", gzip.compress(b" " * 100_000)):
        assert api("/v1/objects/add", body, Content_Encoding="gzip").status == 400
    assert api("/v1/objects/add", iter([bytes(MAX_BODY_BYTES + 1)])).status == 413
    head = f"POST /v1/objects/add HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {api.token}"
    for rest in ("Content-Length: 9\r\n\r\n{", "Transfer-Encoding: chunked\r\n\r\n1\r\n{\r\nx\r\n"):
        with connect(api.url) as caller:
            caller.sendall(f"{head}\r\n{rest}".encode())
            assert api("/v1/status").status == 200
    assert api("/v1/status").status == 200
    assert not caplog.records


def test_nothing_from_a_stranger_fails_the_server_or_fills_its_log(api, caplog):
    for request in [
        b"GET /proof?nonce=\xff%ff%ed%a0%80 HTTP/1.1\r\nHost: localhost",
        b"GET /\xff%00 HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer \xff",
        b"GET / HTTP/1.1\r\nHost: \xff:x\r\nOrigin: \xff",
        b"GET / HTTP/1.0",
        b"OPTIONS * HTTP/1.1\r\nHost: localhost",
        b"\x16\x03\x01",
    ]:
        with connect(api.url) as stranger:
            stranger.sendall(request + b"\r\n\r\n")
            assert int(stranger.recv(64).split()[1]) < 500, request
    assert not caplog.records


def test_idle_strangers_give_way_and_a_caller_with_the_token_does_not(ann, served, monkeypatch):
    monkeypatch.setattr("lightbin.node.http.strangers.MAX_STRANGERS", 4)
    monkeypatch.setattr("lightbin.node.net.transports.sockets._LEAST_STAY_S", 0.1)
    with served(ann) as url, client.connect(ann.home) as caller, ExitStack() as stack:
        caller.call(group.status, Request())
        idlers = [stack.enter_context(connect(url)) for _ in range(12)]
        for idler in idlers[:8]:
            assert idler.recv(1) == b""
        assert caller.call(group.status, Request()).name == "ann"
        assert "running, with its API" in ann("status").output


def test_100_000_scores_come_in_pages(api):
    def page(query):
        found = json.loads(api(f"/v1/scores?{query}").text)
        return found["total"], [score["object"] for score in found["scores"]]

    names = [f"o{number}" for number in range(100_000)]
    assert api("/v1/objects/add", {"objects": names, "wait_s": 60}).text == '{"sealed":true}'
    api("/v1/opinions", {"opinions": {"o77777": True, "o5": False}})
    assert page("offset=99998") == (100_000, names[-2:])
    assert page("order=best&limit=1") == (100_000, ["o77777"])
    assert page("order=worst&limit=1") == (100_000, ["o5"])
    assert page("search=O9999&limit=2") == (11, ["o9999", "o99990"])


def test_search_ignores_case_accents_and_outer_spaces(api):
    films = {"f1": {"title": "Amélie"}, "f2": {"title": "Łódź  Straße"}, "f3": {"title": "می‌روم"}}
    api("/v1/objects/add", {"objects": ["CAFE\u0301"], "details": films, "wait_s": 60})
    for search, found in [
        (" amelie ", "f1"),
        ("lodz strasse", "f2"),
        ("میروم", "f3"),
        ("café", "CAFE\u0301"),
    ]:
        page = json.loads(api(f"/v1/scores?search={quote(search)}").text)
        assert [score["object"] for score in page["scores"]] == [found]
        assert (page["provisional"], page["unscored"]) == (1, 4)
    assert json.loads(api("/v1/objects/add", {"objects": ["f1", "f4"]}).text)["known"] == 1


def test_a_score_says_what_the_group_has_from_this_peer_and_from_others(api, ann, peer):
    def marks():
        (score,) = json.loads(api("/v1/scores").text)["scores"]
        return score["own"], score["published"], score["reported"]

    ann("objects add", "o1")
    assert marks() == (False, None, 0)
    for opinion, publish, expected in [
        (True, False, (True, None, 0)),
        (True, True, (True, True, 0)),
        (False, False, (True, True, 0)),
        (None, True, (False, None, 0)),
    ]:
        api("/v1/opinions", {"opinions": {"o1": opinion}, "publish": publish, "wait_s": 60})
        assert marks() == expected
    bob = peer("bob")
    bob("group join", ann("group invite").output)
    bob("opinions set", "o1", "no", "--publish")
    eventually(lambda: marks() == (False, None, 1))


async def test_a_held_answer_is_undone_or_handed_in_and_outlasts_a_stop():
    questions = Questions()
    undone, kept, stopped = (asyncio.create_task(questions.ask(name)) for name in "abc")
    await asyncio.sleep(0)
    for name, delay_s in [("a", 0), ("b", 0.01), ("c", 60)]:
        questions.answer_after(name, False, delay_s)
    assert not list(questions)
    questions.undo("a")
    stopped.cancel()
    assert (await kept, await stopped, undone.done()) == (False, False, False)
    assert list(questions) == ["a"]
    with pytest.raises(LightbinError, match="is handed in"):
        questions.undo("b")
    undone.cancel()


def test_posts_go_on_the_board(api):
    api("/v1/posts", {"topic": "news", "data": "aGk=", "wait_s": 60})
    posted = {"number": 1, "by": "ann", "topic": "news", "data": "aGk="}
    assert json.loads(api("/v1/posts?topic=news").text) == {"posts": [posted]}


def test_the_openapi_document_and_the_manual_cover_every_endpoint(api):
    text = fetch(api.url, "/openapi.json").text
    document = json.loads(text)
    assert set(document["paths"]) == set(re.findall(r"`(/v1/[\w/-]+)`", MANUAL))
    references = set(re.findall(r'"#/components/schemas/(\w+)"', text))
    assert {"Health", "ObjectScore"} <= references <= document["components"]["schemas"].keys()
    (parameter,) = document["paths"]["/v1/explanation"]["get"]["parameters"]
    assert (parameter["name"], parameter["required"]) == ("object", True)


def test_metrics_follow_the_node(api, ann, peer):
    peer("bob")("group join", ann("group invite").output)
    ann("objects add", "o1", "o2")
    families = text_string_to_metric_families(api("/metrics").text)
    values = {s.name.removeprefix("lightbin_"): s.value for f in families for s in f.samples}
    assert (values["objects"], values["sealers"], values["violations_total"]) == (2, 1, 0)
    assert min(values["sent_bytes_total"], values["received_bytes_total"]) > 0
    assert all(f"`{name}`" in MANUAL for name in values)


def test_a_stranger_on_a_stale_port_gets_no_token_even_by_relaying_the_proof(api, ann):
    heard = []

    class Stranger(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            heard.append(f"{self.path} {self.headers}")
            relayed = fetch(api.url, self.path).text.encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(relayed)))
            self.end_headers()
            self.wfile.write(relayed)

    assert ann("page").output == f"{api.url}/#{api.token}\n"
    with HTTPServer(("127.0.0.1", 0), Stranger) as server:
        (ann.home / "api-url").write_text(f"http://127.0.0.1:{server.server_port}")
        listening = threading.Thread(target=server.handle_request)
        listening.start()
        assert "no daemon" in ann("page", status=1).complaint
        listening.join()
    assert len(heard) == 1
    assert api.token not in heard[0]
