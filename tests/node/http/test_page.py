import pytest
from browser import CHROMIUM, open_tab
from daemons import HOSTILE, QUICK, eventually

MARKUP = HOSTILE[0]

needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")


@needs_chromium
def test_a_person_answers_on_the_page_and_names_stay_text(peer, start, tmp_path):
    ann, stranger = peer("ann"), peer("stranger")
    stranger("config", "--name", MARKUP)
    ann("group create", *QUICK)
    daemon = start(ann, "--ask")
    stranger("group join", ann("group invite").output)
    start(stranger, "--command", "echo yes")
    ann("objects add", MARKUP)
    link = ann("page").output.strip()
    address, token = link.split("#")

    with open_tab(tmp_path / "profile") as tab:
        tab.send("Page.navigate", url=address)
        assert "lightbin page" in eventually(lambda: tab.texts("#trouble"))[0]
        assert tab.texts("main") == []

        eventually(lambda: ann("questions", "--json").json["total"])
        tab.send("Page.navigate", url=link)
        assert eventually(lambda: tab.texts("#questions .name")) == [MARKUP]
        assert token not in tab.value("location.href")
        assert tab.texts("#peers .name") == ["ann", MARKUP]
        eventually(lambda: not tab.texts("#trouble"))

        tab.click("#questions button.bad")
        daemon.until_it_says("scores are ready")
        (score,) = ann("scores", "--json").json["scores"]
        assert (score["value"], score["own"]) == (False, True)
        eventually(lambda: tab.texts("#scores td")[1:] == ["no", "0%", "your opinion"])

        tab.click("#scores button")
        assert eventually(lambda: tab.texts("#explained")) == [MARKUP]
        assert tab.texts("#reasons .name") == [MARKUP]
        tab.click("#close")

        ann("objects add", "--", *HOSTILE, *(f"o{number}" for number in range(30)))
        tab.click("#search")
        tab.send("Input.insertText", text="[2J")
        eventually(lambda: tab.texts("#scores .name") == [r"\u{1b}]0;run\u{7}\u{1b}[2J"])
        assert tab.value("document.querySelectorAll('main img, dialog img').length") == 0
        assert tab.value("document.title").endswith("lightbin")


@needs_chromium
def test_a_person_gives_a_rating_on_the_page(peer, start, tmp_path):
    ann = peer("ann")
    ann("group create", *QUICK, "--scale", 1, 5)
    ann("objects add", "o1")
    start(ann, "--ask")
    with open_tab(tmp_path / "profile") as tab:
        tab.send("Page.navigate", url=ann("page").output.strip())
        tab.click("#questions input")
        tab.send("Input.insertText", text="4.5")
        tab.click("#questions button")
        eventually(lambda: tab.texts("#scores td") == ["o1", "4.5", "100%", "your opinion"])
