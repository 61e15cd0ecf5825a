"""Objects with details, and the group's result, from the command line."""

import asyncio
import csv
import io
import sys

from daemons import QUICK

from lightbin.cli.peer.probes import CommandProbe
from lightbin.protocol.charter.details import size_of
from lightbin.protocol.limits import MAX_DETAIL_BYTES

PAPERS = f"""object,Title,Link,notes,avgRatings,abstract,empty
p1,=Gossip,https://example.org/1,,5,{"é" * 5000},
p2,"Quorums, revisited",javascript:alert(1),dull,2,,
p2,"Quorums, revisited",javascript:alert(1),worse,2,,
"""


def rows(result):
    return {row["object"]: row for row in csv.DictReader(io.StringIO(result.output))}


def test_a_tables_columns_become_details_but_opinions_stay_private(peer, tmp_path):
    (table := tmp_path / "papers.csv").write_text(PAPERS)
    ann = peer("ann")
    complaint = ann("group create", *QUICK, "--objects", table).complaint
    assert "may hold opinions, which are private: 'avgRatings'" in complaint
    assert "differs between rows of one object: 'notes'" in complaint
    assert "cut the details of 1 object" in complaint

    ann("objects add", "p3", "--title", "Clocks")
    listed = rows(ann("objects list"))
    assert list(listed["p1"]) == ["object", "title", "url", "abstract"]
    assert [row["title"] for row in listed.values()] == ["'=Gossip", "Quorums, revisited", "Clocks"]
    details = ann("objects list", "--json").json["details"]["p1"]
    assert MAX_DETAIL_BYTES - 4 < size_of(details) <= MAX_DETAIL_BYTES
    assert list(rows(ann("scores", "--search", "QUORUM"))) == ["p2"]

    table.write_text("object,secret\np4,mine\n")
    ann("objects add", "--file", table, "--names-only")
    assert "p4" not in ann("objects list", "--json").json["details"]

    ann("opinions set", "p3", "yes", "--publish")
    best, *_ = rows(ann("consensus")).values()
    assert (best["title"], best["share"], best["reported"]) == ("Clocks", "1.0", "1")


def test_a_command_gets_only_a_web_link_as_the_url():
    script = "import os; print('yes' if os.environ['LIGHTBIN_URL'] else 'no')"
    probe = CommandProbe(f'{sys.executable} -c "{script}"', None, 60, by_status=False).probe
    links = ["https://example.org/", "file:///etc/passwd", "-o x", "http://a\n-o x", "http://\0"]
    answers = [asyncio.run(probe("p1", {"url": link, "title": "\0"})) for link in links]
    assert answers == [True, False, False, False, False]
