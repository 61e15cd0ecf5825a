"""The page, as a person meets it in Chromium."""

import asyncio
import signal
from random import Random

import pytest
from browser import CHROMIUM, open_tab
from daemons import HOSTILE, QUICK, eventually

from lightbin import LightbinError
from lightbin.node.http.server import serve
from lightbin.testing import Group

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")

MARKUP = HOSTILE[0]
PERSIAN = "نیک\u200cنفس"
ALIKE = [f"reviewer{'-of-the-committee' * 6}-0{number}" for number in (1, 2)]

_NOTE_ERRORS = """
window.errors = [];
for (const kind of ["error", "unhandledrejection", "securitypolicyviolation"])
  addEventListener(kind, (e) => errors.push(String(e.message ?? e.reason ?? e.blockedURI)));
"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with open_tab(tmp_path_factory.mktemp("profile")) as tab:
        tab.send("Page.enable")
        tab.send("Page.addScriptToEvaluateOnNewDocument", source=_NOTE_ERRORS)
        yield tab


@pytest.fixture
def tab(browser):
    browser.resize(1366, 800)
    yield browser
    errors = browser.value("errors")
    browser.send("Page.navigate", url="about:blank")
    assert errors == []


def until(tab, selector, *parts):
    """Until it shows as many elements as there are parts, and each holds its part."""

    def holds():
        texts = tab.texts(selector) or []
        return len(texts) == len(parts) and all(map(str.__contains__, texts, parts, strict=True))

    try:
        eventually(holds)
    except AssertionError:
        pytest.fail(f"{selector} shows {tab.texts(selector)}, not {parts}")


def go_to(tab, view):
    tab.click(f"nav a[href*='view={view}']")


def check_it_fits(tab):
    for width in (390, 1366):
        tab.resize(width, 800)
        assert tab.value("document.documentElement.scrollWidth") <= width
        assert tab.value(
            "{const d = document.querySelector('dialog'); d.scrollWidth <= d.clientWidth}"
        )


def test_a_reviewer_answers_by_keyboard_and_is_told_when_the_daemon_fails(tab, ann, start):
    ann("objects add", MARKUP, "second", "third")
    daemon = start(ann, "--ask", "--share", 1)
    address, token = (link := ann("page").output.strip()).split("#")
    tab.send("Page.navigate", url=address)
    until(tab, "#trouble p", "lightbin page")
    assert tab.texts(".view") == []

    tab.send("Page.navigate", url=link)
    until(tab, "#waiting", "3 waiting")
    assert token not in tab.value("location.href")
    first, second, third = ann("questions", "--json").json["objects"]
    tab.press("y", "u")
    until(tab, "#question h3", first)
    tab.click("#answer .bad")
    until(tab, "#question h3", second)
    assert tab.value("document.activeElement.textContent") == "NoN"
    tab.press("p")
    eventually(lambda: ann("questions", "--json").json["objects"] == [third])

    go_to(tab, "scores")
    eventually(lambda: MARKUP in tab.texts("#scores .name"))
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        tab.type("#scores input", "zzz")
        until(tab, "#scores .message", "Waiting for the node")
        assert tab.texts("#scores li") == []
        until(tab, "#health", "Not answering")
    finally:
        daemon.process.send_signal(signal.SIGCONT)
    until(tab, "#health", "Healthy")

    go_to(tab, "questions")
    until(tab, "#question h3", third)
    tab.press("y")
    eventually(lambda: not ann("questions", "--json").json["total"])
    daemon.stop()
    until(tab, "#health", "Offline")
    scores = {each["object"]: each for each in ann("scores", "--json").json["scores"]}
    assert [(scores[name]["own"], scores[name]["value"]) for name in (first, third)] == [
        (True, False),
        (True, True),
    ]
    assert scores[second]["passed"]


def test_a_chair_adds_finds_rates_and_retires_objects(tab, peer, served):
    ann = peer("ann")
    ann("group create", *QUICK, "--scale", 1, 5)
    with served(ann):
        tab.send("Page.navigate", url=ann("page").output.strip())
        go_to(tab, "add")
        rows = [f"o{number}" for number in range(23)] + ["w" * 256, "\x1b[2J"]
        tab.type(
            "#add-many textarea", "\n".join([*rows, 'film\t"Amélie ""2"""\thttps://a.example/'])
        )
        tab.click("#add-many .primary")
        until(tab, "#news p", "Added 26 objects.")

        go_to(tab, "scores")
        until(tab, "#scores .range", "1\u201325 of 26")
        assert r"\u{1b}[2J" in tab.texts("#scores .name")
        assert set(tab.texts("#scores .score")) == {"UnknownNobody has reported"}
        check_it_fits(tab)
        tab.type("#scores input", " amelie ")
        until(tab, "#scores .summary", "settle 1 of these")
        tab.value("document.querySelector('#scores li').remove(); location.reload()")
        until(tab, "#scores li", 'Amélie "2"')
        assert tab.value("document.querySelector('#scores a').href") == "https://a.example/"

        tab.click("#scores li button")
        until(tab, "#standing p", "You have given none.")
        tab.press("3", "5", "u")
        until(tab, "#standing p", "Yours is “3”. It is private")
        until(tab, "#standing button", "Undo", "Clear", "Publish")
        tab.click("#standing .primary")
        until(tab, "#standing p", "The group has it.")
        tab.type("#opinion input", "4.5")
        tab.press("Enter")
        until(tab, "#standing p", "Yours is “4.5”. The group still has your earlier “3”.")
        tab.press("Escape")
        until(tab, "#scores .score", "4.5Your opinion · the group has “3”")

        tab.type("#scores input", " ")
        tab.click("#scores .pager button:last-child")
        until(tab, "#scores .range", "26\u201326 of 26")
        tab.click("#scores li button")
        tab.click("#retire")
        tab.click("#confirming [value=yes]")
        until(tab, "#scores .range", "1\u201325 of 25")


async def test_a_moderator_reads_the_result_and_runs_the_group(tab, tmp_path, monkeypatch):
    random = Random(0)
    liked = {f"o{number}": random.random() < 0.5 for number in range(48)}
    allies, rivals = ["ann", *ALIKE], [PERSIAN, MARKUP, "ann\u200d"]
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ann").mkdir()

    async def refuse(_):
        raise LightbinError("the disk is full")

    def moderate(url):
        token = (tmp_path / "ann" / "api-token").read_text().strip()
        tab.send("Page.navigate", url=f"{url}/?search=last#{token}")
        until(tab, "#result .objects > li", "Divides")
        until(tab, ".legend strong", "3 members", "3 members")
        assert set(tab.texts(".legend .name")) == {*allies, PERSIAN, MARKUP, r"ann\u{200d}"}
        check_it_fits(tab)

        tab.click("#result li button")
        until(tab, "#described dd", "javascript:alert(1)")
        assert tab.value("document.querySelectorAll('dialog a, dialog img, main img').length") == 0
        steps = tab.texts(".sum li")
        assert sum("said no" in step and "read in reverse" in step for step in steps) == 3
        assert tab.texts(".sum .total")[-1] == f"{min(score.probability, 0.99):.0%}"
        check_it_fits(tab)
        tab.press("Escape")

        go_to(tab, "group")
        tab.click("#motions .primary")
        until(tab, "#invites li", "Open for 2 members")
        tab.click("#inviting button")
        until(tab, "#motions li", "backed by ann")
        assert tab.value("invite.value").startswith("lightbin group join lightbin")
        tab.click("#members .muted")
        until(tab, "#failures p", "The disk is full.")
        tab.click("#members .pinned")
        until(tab, "#members [aria-pressed=true]", "Pin")
        assert tab.value("document.activeElement.textContent") == "Pin"
        until(tab, "#failures p", "Could not mute")
        check_it_fits(tab)

    async with Group([*allies, *rivals], list(liked), sealers=allies[:2]) as group:
        ann = group["ann"]
        await group.score({n: lambda o, n=n: liked[o] == (n in allies) for n in group}, budget=48)
        await ann.add_objects({"last": {"title": MARKUP, "url": "javascript:alert(1)"}})
        await group.sync()
        await group.score(
            {n: lambda _, n=n: None if n == "ann" else n in allies for n in group}, budget=1
        )
        await asyncio.gather(*(group[n].publish({"last": n in allies}) for n in [*ALIKE, *rivals]))
        await group[ALIKE[0]].group.invite(uses=2)
        await group.sync()
        score = (await ann.scores())["last"]
        monkeypatch.setattr(ann, "mute", refuse)
        async with serve(ann) as url:
            await asyncio.to_thread(moderate, url)
        assert list(ann.leanings().values()) == ["pinned"]
