"""Opinions, edges and objects, as people save them."""

import gzip
import tomllib

import msgspec
import pytest

from lightbin.cli.layouts import TableLayout
from lightbin.cli.tables import files
from lightbin.cli.tables.edges import read_edges
from lightbin.cli.tables.objects import read_objects
from lightbin.cli.tables.opinions import read_table
from lightbin.cli.testnet.scenarios.spec import Data
from lightbin.errors import InputError

CLEAN = "player,a,b,c\nann,1,0,\nbob,0,0,1\n"
WITH_PASSES = "participant,n-votes,0,1,2\nann,2,1,0,1\nbob,3,-1,1,0\n"
ROLL_CALLS = "congress,roll,icpsr,code\n117,1,ann,2\n117,1,bob,6\n117,2,ann,9\n117,2,bob,1\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n"),
        "Votes of 2026,,,\n\n" + CLEAN.replace("\n", "\n,,,\n"),
        '"","a","b","c"\n"ann",Yes,NO,NA\n"bob",false,0.0,TRUE',
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Votes\nExported on, Monday\n\n# by hand\n" + CLEAN,
        "Player,Object,Value\nann,a,yes\nann,b,No\nbob,a,0\nbob,b,0\nbob,c,1\nann,a,1\n",
        "vote\titem\tday\tuser\n1\ta\t9\tann\n0\tb\t9\tann\n0\ta\t9\tbob\n0\tb\t9\tbob\n1\tc\t\tbob",
        "a,b,Player,c\n1E+00,0,ann,\n0,0,bob,1\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    (tmp_path / "table.csv").write_bytes(text.encode())
    table = read_table(tmp_path / "table.csv")
    assert (table.players, table.objects) == (["ann", "bob"], ["a", "b", "c"])
    assert table.cells.tolist() == [[100, -100, 0], [-100, -100, 100]]


def test_ratings_are_read_on_their_scale_with_a_point_or_a_comma(tmp_path):
    (tmp_path / "table.csv").write_text("player;a;b;c;d\nann;-10;2,5;;0.0\n")
    table = read_table(tmp_path / "table.csv", TableLayout(scale=(-10, 10)))
    assert table.cells.tolist() == [[-100, 25, 0, -1]]
    assert table.scale.ratings(table.cells[0, [0, 1, 3]]).tolist() == [-10, 2.5, 0]


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"", "no header"),
        (b"player,a,b\n", "no players"),
        (b"player,a\nann,\n", "every cell is empty"),
        (b"player,a,b\nann,1,-1\n", "line 2, column 'b': '-1' is not 1"),
        (b"player,a,b\nann,1\n", "line 2 has 1 opinions, but there are 2 objects"),
        (b"player,a,b\nann,1,0,1\n", "line 2 has 3 opinions"),
        (b"player,a,a\nann,1,0\n", "'a' names two columns"),
        (b"player,,b\nann,1,0\n", "column 2 has no name"),
        (b"player,a\nann,1\nann,0\n", "line 3 repeats player 'ann'"),
        (b"player,a\n,1\n", "line 2 names no player"),
        (b"player,a\n" + b"x" * 300 + b",1\n", "1 to 256 characters"),
        (b"player,a\n" + b"x" * 200_000 + b",1\n", "field limit"),
        (gzip.compress(CLEAN.encode())[:-9], "ended before"),
        (b"player,object,value\nann,a,1\nann,a,0\n", "line 2: 'ann' has another opinion of 'a'"),
        (b"player,object,value\nann,a\n", "line 2 has 2 cells, not 3"),
        (b"player,caf\xe9\nann,1\n", "not UTF-8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_table_gets_one_clear_message(lightbin, tmp_path, content, complaint):
    (tmp_path / "table.csv").write_bytes(content)
    result = lightbin("sim", "--data", "table.csv")
    assert (result.status, result.complaint.count("\n"), result.folder.exists()) == (2, 1, False)
    assert complaint in result.complaint


@pytest.mark.parametrize(
    ("text", "toml", "cells"),
    [
        (
            WITH_PASSES,
            'first-object-column = "0"\nlikes = [1]\ndislikes = [-1]\npasses = [0]',
            [[100, 0, 100], [-100, 100, 0]],
        ),
        (
            ROLL_CALLS,
            'player-column = "ICPSR"\nobject-column = 2\nvalue-column = "code"\n'
            'likes = [1, 2, 3]\ndislikes = [4, 5, 6]\npasses = ["*"]',
            [[100, 0], [-100, 100]],
        ),
        ("ann 7 4\r\nbob 8 0.5\r\n", "long = true\nscale = [0.5, 4]", [[100, 0], [0, -100]]),
        ("who,what,how\nann,a,1\nbob,a,1\nann,a,0\n", "keep-last = true", [[-100], [100]]),
        ("who,what,how\nann,a,1\nbob,a,0\n", 'long = true\npasses = ["*"]', [[100], [-100]]),
        ("ann,item,1\nbob,item,0\n", "long = true", [[100], [-100]]),
        (
            "a;id;age\nAye;ann;3\nnay;bob;4\n",
            'player-column = 2\nignore-columns = ["age"]\nlikes = ["aye"]\ndislikes = ["Nay"]',
            [[100], [-100]],
        ),
    ],
    ids=[
        "passes",
        "roll calls",
        "no header",
        "repeats",
        "all else",
        "a name like a heading",
        "words",
    ],
)
def test_columns_and_codings_can_be_named(saved, text, toml, cells):
    layout = msgspec.convert(tomllib.loads(toml), Data).layout
    table = read_table(saved(text), layout)
    assert (table.players, table.cells.tolist()) == (["ann", "bob"], cells)
    assert read_table(saved(text), layout, players=1).cells.tolist() == cells[:1]


@pytest.mark.parametrize(
    ("text", "options", "complaint"),
    [
        (WITH_PASSES, "", "--ignore-columns"),
        # The first player's row alone would pass for likes and dislikes.
        (WITH_PASSES, "--ignore-columns n-votes --peers 1", "--likes, --dislikes and --passes"),
        (WITH_PASSES, "--ignore-columns n-votes --likes 1 --dislikes -1", "'0' is not in --likes"),
        (WITH_PASSES, "--likes 1", "go together"),
        (WITH_PASSES, "--likes 1 --dislikes 0 --passes 0.0", "in two of"),
        (WITH_PASSES, "--player-column who", "no column 'who' among participant, n-votes"),
        (ROLL_CALLS, "", "--long"),
        (ROLL_CALLS, "--player-column icpsr --object-column roll", "name the column with --value"),
        ("ann,a,maybe\nann,b,1\n", "--long", "line 1, column '3': 'maybe'"),
        (CLEAN, "--separator ab", "one character"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_what_is_in_doubt_is_refused_with_its_option(lightbin, saved, text, options, complaint):
    result = lightbin("sim", "--data", saved(text), *options.split())
    assert result.status == 2
    assert complaint in result.complaint


def test_gzip_is_unpacked_but_only_up_to_the_limit(saved, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 1000)
    assert read_table(saved(gzip.compress(CLEAN.encode()))).players == ["ann", "bob"]
    with pytest.raises(InputError, match="over the limit"):
        read_table(saved(gzip.compress(CLEAN.encode() + b"\n" * 1000)))


@pytest.mark.parametrize(
    "text",
    [
        "1,2,0.5,1289241911.7\n2,3,-2,1289241941.5\n",
        "1 2 .5\r\n2   3\t-2 \r\n",
        "#made by a script\n1 2 0.5\n2 3 -2\n",
        "1 2 0,5\n2 3 -2,0\n",
        "# Directed graph, saved once\r\n" * 60
        + "# FromNodeId\tToNodeId\r\n1\t2\t0.5\r\n2\t3\t-2\r\n",
        "\ufeffWho trusts whom;;\n\nRating;To;From\n0,5;2;1\n\N{MINUS SIGN}2;3;2\n",
        ",source,target,weight\n0,1,2,0.5\n1,2,3,-2\n",
        "buyer,seller,rating\n1,2,0.5\n2,3,-2\n",
        "from,to,good,bad\n1,2,1.5,1\n2,3,0,2\n",
    ],
    ids=range(9),
)
def test_edges_read_the_same_however_they_were_saved(edges_in, text):
    assert edges_in(text) == [("1", "2", 0.5), ("2", "3", -2)]


def test_edges_need_no_weights_and_their_columns_can_be_named(edges_in):
    assert edges_in("Ann Lee,Bob Ray\n") == [("Ann Lee", "Bob Ray", 1)]
    assert edges_in("a b 9\n", unweighted=True, undirected=True) == [
        ("a", "b", 1),
        ("b", "a", 1),
    ]
    assert edges_in("follower,followee\nann,bob\n") == [("ann", "bob", 1)]
    assert edges_in("ann bob 1,5\n") == [("ann", "bob", 1.5)]
    columns = {"source_column": "y", "target_column": "x", "weight_column": "4"}
    assert edges_in("x,y,t,n\na,b,9,2\n", **columns) == [("b", "a", 2)]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("# nothing\n", "there are no edges"),
        ("source,target\n", "no edges below the header"),
        ("a,b,NaN\nb,c,1\n", "line 1: the weight 'NaN'"),
        ("a,b,1\nb,c,\n", "line 2: the weight ''"),
        ("a;b;1,5\nb;c;1.200\n", "line 2: the weight '1.200' has another decimal mark"),
        ("source,weight\na,1\n", "--target-column"),
        ("a;b;1,000\n", "the weight '1,000'"),
        ("a,b,1\nb,c\n", "line 2 has 2 cells, not 3"),
        ("a,b\nb,c,-5\n", "line 2 has 3 cells, not 2"),
        ("a,b,1\n,c,1\n", "line 2 lacks a peer's id"),
        ("source,target,time\na,b,1289241911\n", "--weight-column, or give --unweighted"),
        ("a\nb\n", "line 1 is not an edge"),
    ],
)
def test_a_malformed_edge_list_is_refused(saved, text, complaint):
    with pytest.raises(InputError, match=complaint):
        read_edges(saved(text))


@pytest.mark.parametrize(
    ("text", "column"),
    [
        ("my paper.pdf\r\n\r\n#hello, world\r\nmy paper.pdf\r\n", None),
        ('Object\n"my paper.pdf"\n"#hello, world"', None),
        ("size;object\n1;my paper.pdf\n2;#hello, world\n", None),
        ("Our files\n\nobject\nmy paper.pdf\n#hello, world\n", None),
        ("object;notes\nmy paper.pdf\nmy paper.pdf\nmy paper.pdf\n#hello, world;good\n", None),
        ('Files,\nsize,name\n1,my paper.pdf\n2,"#hello, world"\n', "name"),
    ],
)
def test_objects_come_from_a_list_or_a_column(saved, text, column):
    assert read_objects(saved(text), column)[0] == ["my paper.pdf", "#hello, world"]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("\n", "no objects"),
        ('"one\ntwo\n', "is a quote open"),
        ("name,size\na,1\n", "--object-column"),
        ("subject\nobject\nverb\n", "line 2 may be a header or a name"),
        ("object,size\n,1\n", "line 2: a name has 1 to 256"),
    ],
)
def test_a_doubtful_list_of_objects_is_refused(saved, text, complaint):
    with pytest.raises(InputError, match=complaint):
        read_objects(saved(text))


def test_a_name_that_opens_with_a_quotation_keeps_its_marks(saved):
    text = '"Heroes" by Bowie\n"""Low"" by Bowie"\n"Station"\n'
    assert read_objects(saved(text))[0] == ['"Heroes" by Bowie', '"Low" by Bowie', "Station"]


@pytest.mark.parametrize("header", ["", "object,opinion\n", "paper,liked\n"])
def test_two_columns_are_one_persons_opinions(saved, header):
    table = read_table(saved(header + "Low,yes\nHeroes,no\n"), owner="ann")
    assert (table.players, table.objects) == (["ann"], ["Low", "Heroes"])
    assert table.cells.tolist() == [[100, -100]]
