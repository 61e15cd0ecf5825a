"""Comments, titles, headers and quotation marks: a file is read rightly, or refused."""

import csv
import io
from unicodedata import normalize

import pytest

from lightbin.cli.layouts import TableLayout, TextLayout
from lightbin.cli.peer.answers import opinions_in_table
from lightbin.cli.peer.probes import TableProbe
from lightbin.cli.tables.objects import read_objects
from lightbin.cli.tables.opinions import read_table
from lightbin.errors import InputError

ZOE, ZOE_APART = normalize("NFC", "Zoë"), normalize("NFD", "Zoë")
LONG = "player,object,value,note\n"


@pytest.fixture
def opinions_in(saved):
    """Sorted triples. A table that names no player is `me`'s."""

    def read(content, **layout):
        table = read_table(saved(content), TableLayout(**layout), owner="me")
        return sorted(
            (table.players[player], table.objects[item], table.cells[player, item] > 0)
            for player, item in zip(*table.cells.nonzero(), strict=True)
        )

    return read


@pytest.fixture
def readers(saved, opinions_in, edges_in):
    """Each puts a cell into the middle of its own kind of file, and gives the name that it read."""

    def only(names):
        return [name for name in names if name not in ("a", "z")]

    def read(cell, separator=",", **layout):
        def text(pattern):
            return pattern.replace(",", separator).format(cell)

        text_layout = TextLayout(**layout)
        return [
            lambda: only(read_objects(saved(text("a\n{}\nz\n")), None, text_layout)[0]),
            lambda: only(read_objects(saved(text("object,n\na,1\n{},2\n")), None, text_layout)[0]),
            lambda: only(o[1] for o in opinions_in(text("a,no\n{},yes\nz,no\n"), **layout)),
            lambda: only(o[0] for o in opinions_in(text("player,x\na,1\n{},0\n"), **layout)),
            lambda: only(o[0] for o in opinions_in(text(LONG + "a,x,1,\n{},x,0,\n"), **layout)),
            lambda: only(e[0] for e in edges_in(text("a,z,1\n{},a,2\nz,a,1\n"), **layout)),
            lambda: only(e[0] for e in edges_in(text("a,z\n{},a\nz,a\n"), **layout)),
        ]

    return read


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    ("cell", "name"),
    [
        ('"Low" at night', '"Low" at night'),
        ('"Low" and "High"', '"Low" and "High"'),
        ('"Low" ', "Low"),
        ('"""Low"", live"', '"Low", live'),
        ('12" single', '12" single'),
        ('"# 1 hit"', "# 1 hit"),
        ("#tag", "#tag"),
    ],
)
def test_all_readers_agree_on_a_name(readers, separator, cell, name):
    assert [read() for read in readers(cell, separator)] == [[name]] * 7


@pytest.mark.parametrize("cell", ["# 1 hit", "% of votes"])
def test_a_row_that_starts_like_a_comment_is_refused_until_an_option_says(readers, cell):
    for read in readers(cell):
        with pytest.raises(InputError, match=r"line [23] may be a comment or a row"):
            read()
    assert [read() for read in readers(cell, comments=False)] == [[cell]] * 7
    assert [read() for read in readers(cell, comments=True)] == [[]] * 7


def test_an_open_quote_is_refused_by_every_reader(readers):
    for separator in ",\t":
        for read in readers('"never closed', separator):
            with pytest.raises(InputError, match=r"line [23]: is a quote open"):
                read()


def test_comments_that_could_be_no_row_are_skipped(saved, opinions_in, edges_in):
    text = '# by ann, "the first\nplayer,a\nann,1\n# later, by hand\n#\nbob,0\n'
    assert opinions_in(text) == [("ann", "a", True), ("bob", "a", False)]
    assert edges_in("#Nodes 2\n1 2\n  # 2 3\n2 1\n") == [("1", "2", 1), ("2", "1", 1)]
    assert read_objects(saved("# films\nAlien\n# books\nEmma\n"))[0] == ["Alien", "Emma"]
    assert read_objects(saved("Alien\n\n# books\nEmma\n"))[0] == ["Alien", "Emma"]


def test_a_header_may_be_written_as_a_comment(opinions_in, edges_in):
    assert edges_in("# target source weight\n2 1 5\n") == [("1", "2", 5)]
    assert opinions_in("# item,user,vote\nx,ann,1\n") == [("ann", "x", True)]


@pytest.mark.parametrize("separator", ",;\t")
def test_a_quoted_cell_may_hold_any_lines(opinions_in, separator):
    rows = [["ann", "x", "yes", 'Two things.\n# of "trials"\n\n% too low'], ["bob", "x", "no", ""]]
    csv.writer(text := io.StringIO(), delimiter=separator).writerows(rows)
    found = opinions_in(LONG.replace(",", separator) + text.getvalue())
    assert found == [("ann", "x", True), ("bob", "x", False)]


@pytest.mark.parametrize(
    ("text", "layout"),
    [
        ("Worker ID,label,image\nme,1,x\nme,0,y\n", {}),
        ("question,annotator,answer\nx,me,1\ny,me,0\n", {"long": True}),
        ("me::x::5::1\nme::y::1::2\n", {"long": True, "scale": (1, 5)}),
        ("object,opinion,note\nx,yes,twice\ny,no,\n", {}),
        ("seen,work,note\nyes,x,\nno,y,dull\n", {"object_column": "work", "value_column": "seen"}),
        ("x,yes,twice\ny,no,\n", {"object_column": 1, "value_column": 2}),
        ("x;4,5\ny;1,5\n", {"scale": (1, 5)}),
        ("x,\tyes\ny,\tno\n", {}),
    ],
    ids=range(8),
)
def test_opinions_are_found_in_their_columns(opinions_in, text, layout):
    assert opinions_in(text, **layout) == [("me", "x", True), ("me", "y", False)]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("# 1 hit,yes\nLow,no\n", "line 1 may be a comment"),
        ("# 1 hit,yes\n", "line 1 may be a comment"),
        ("player,a\n\nann,1,0\nbob,0,1\n", "line 1 may be a title"),
        ("Low;yes\nHigh,no\nMid,no\n", "line 1 may be a title"),
        ("Low,yse\nHigh,no\n", "line 1, column '2': 'yse'"),
        ("ann,1,0\nbob,0,1\n", "line 1 reads as a player's opinions"),
        ("paper,ann,bob\nx,0,1\n", "line 1 says that the rows are objects"),
        ("player,a,b\nann,1,0\nAverage,1,0\n", "line 3 may be a row of totals"),
        ("user,item,vote,vote\nann,x,1,0\n", "'vote' names two columns"),
        ("object,opinion,who\nx,yes,me\ny,no,bob\n", "--player-column"),
        (f"player,{ZOE},{ZOE_APART}\nann,1,0\n", "names two columns"),
        (f"player,a\n{ZOE},1\n{ZOE_APART},0\n", "line 3 repeats player"),
        (f"{ZOE},yes\n{ZOE_APART},no\n", "another opinion"),
        (
            LONG.replace(",", "\t") + 'a\tx\t1\t"so\nb\tx\t0\tno\nc\tx\t0\t12"\n',
            "line 2: is a quote",
        ),
        ("%%MatrixMarket matrix coordinate integer general\n2 2 1\n1 2 1\n", "not a table"),
    ],
)
def test_doubtful_opinions_are_refused(opinions_in, text, complaint):
    with pytest.raises(InputError, match=complaint):
        opinions_in(text)


@pytest.mark.parametrize(
    ("content", "column", "complaint"),
    [
        ("title\nAlien\n", None, "line 1 may be a header or a name"),
        ("Alien,1979\nUp,2009\n", 1, "line 1 holds a number"),
        ("object,year\nUp, Up,2009\n", None, "line 2 has 3 cells, not 2"),
        ("object,size\na,1\nTotal,1\n", None, "row of totals"),
        ('[\n  "Alien",\n  "Up"\n]\n', None, "it is JSON"),
        ("```\nAlien\n```\n", None, "it is Markdown"),
        ("Alien\nUp\n".encode("utf-16-le"), None, "not UTF-8"),
    ],
)
def test_doubtful_objects_are_refused(saved, content, column, complaint):
    with pytest.raises(InputError, match=complaint):
        read_objects(saved(content), column)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("a,b,\na,c,5\n", "line 1: the weight ''"),
        ("a,b,\n" * 60 + "a,c,5\n", "line 61 has 3 cells, not 2"),
        ("source,target,\na,c,5\n", "which column is the weight"),
        ("a,b\n\nb,c,5\nc,a,1\n", "line 1 may be a title"),
        ("buyer,seller\nann,bob\nbob,cy\n", "line 1 may be a header"),
        ("node1,node2\nann,bob\n", "line 1 may be a header"),
        ("ann,bob\n1,2\n" + "2,3\n" * 60 + "3,ann\n", "line 1 may be a header"),
        ("from,to\na,b\nfrom,to\nb,c\n", "line 1 may be a header"),
        ("1 -> 2\n2 -> 3\n", "`->` is no peer"),
        ("a,b,1_0\n", "the weight '1_0'"),
        ("from,to,type\na,b,Directed\nb,c,Both\n", "line 3: 'both' is neither"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_doubtful_edges_are_refused(edges_in, text, complaint):
    with pytest.raises(InputError, match=complaint):
        edges_in(text)


def test_a_first_edge_is_known_by_an_option_the_viewer_or_ids_like_it(edges_in):
    text = "buyer,seller\nann,bob\n"
    assert edges_in(text, header=True) == [("ann", "bob", 1)]
    assert len(edges_in(text, header=False)) == len(edges_in(text, viewer="buyer")) == 2
    assert len(edges_in("u1,u2\nu3,u4\n")) == len(edges_in("ann,bob\ncy,ann\n")) == 2


def test_the_options_reach_the_readers(lightbin, saved, tmp_path):
    saved("x,y\n# a,b\nb,# a\n")
    result = lightbin("reputation", "file", "--from", "b", "--no-comments", "--no-header")
    assert result.output.count("\n") == 5
    saved("player,a,b\nann,1,0\n# 1 fan,0,1\n")
    (tmp_path / "s.toml").write_text('peers = 3\n[data]\nfile = "file"\ncomments = true\n')
    assert "only 1 players" in lightbin("sim", "s.toml").complaint
    assert "only 2 players" in lightbin("sim", "s.toml", "--no-comments").complaint


@pytest.mark.parametrize(("first", "other"), [(ZOE, ZOE_APART), (ZOE_APART, ZOE)])
class TestNormalForms:
    def test_in_a_file_the_first_spelling_stands(self, saved, opinions_in, edges_in, first, other):
        assert read_objects(saved(f"{first}\n{other}\n"))[0] == [first]
        assert edges_in(f"{first},b\nb,{other}\n") == [(first, "b", 1), ("b", first, 1)]
        text = f"user,{first},vote\n{first},x,{first}\n{other},{first},0\nb,{other},0\n"
        assert opinions_in(text, object_column=other, likes=(other,), dislikes=(0,)) == [
            (first, first, False),
            (first, "x", True),
            ("b", first, False),
        ]
        assert read_table(saved(f"player,x\na,1\n{first},0\n")).player(other) == 1

    def test_options_and_votes_find_their_peer(self, lightbin, saved, tmp_path, first, other):
        saved(f"a,{first}\n{first},b\n")
        options = "--from", other, "--explain", other, "--pretrusted", other
        assert lightbin("reputation", "file", *options).status == 0
        (tmp_path / "votes").write_text(f"player,x\n{other},1\n", encoding="utf-8")
        _, advice = lightbin("recommend", "file", "votes", "--from", "a").output.split()
        assert float(advice.removeprefix("x,")) > 0

    def test_a_player_finds_its_row(self, saved, first, other):
        table = saved(f"player,x\nann,1\n{first},0\n")
        assert opinions_in_table(table, TableLayout(), other, "ann", None) == {"x": False}

    def test_a_table_probe_finds_its_object(self, saved, first, other):
        assert TableProbe(saved(""), lambda: {first: False}).probe(other) is False
