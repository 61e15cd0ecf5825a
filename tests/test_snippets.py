"""Every fenced block in the README and the docs is run or checked, according to its language.

`python`: it runs in an empty folder, and may `await` at the top level: on trio if it names `trio`
    or `host`, and otherwise on asyncio. A name that it never assigns, such as `home` or `probe`,
    comes from `Given`. `follow` ends after one verdict or one second, and a person says yes.
`sh`, `console` or none: each `lightbin` command must parse, and each path into the checkout exist.
    A `sh` block, or one with no language that has such a command, also runs in bash, with the files
    in `FILES` and the home of `Given` (unless it has a `lightbin init`). It does not run if it has
    anything in `ONLY_PARSED`. A `console` block shows several machines, and never runs.
`toml` and `json` must parse. Any other language, such as `text`, marks data or output.

Whatever address a block names, it gets a free port on loopback. A comment on the line above a block
can change how it is run:

    <!-- before: CODE -->      set-up in the block's own language, which readers do not see
    <!-- not run: REASON -->   it is only parsed
"""

import ast
import asyncio
import io
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import symtable
import sys
import textwrap
import tomllib
from contextlib import AsyncExitStack, ExitStack, aclosing, suppress
from inspect import CO_COROUTINE
from pathlib import Path
from typing import NamedTuple

import networkx
import pytest
from checkout import CHECKOUT
from cyclopts import CycloptsError

import lightbin
from lightbin.cli.commands import build_app
from lightbin.crypto.keys import Identity
from lightbin.node.http.questions import Questions
from lightbin.node.scoring.calls import Calls

A_KEY = Identity(bytes(32)).public_key.hex()
FILES = {
    "edges.csv": "source,target,weight\nann,bob,2\nbob,cy,1\ncy,eve,1\neve,ann,1\n",
    "votes.csv": "peer,object,vote\nbob,a film,1\ncy,a film,0\n",
}
ONLY_PARSED = re.compile(
    r"""lightbin\ (demo|testnet|sim|sweep|fuzz|experiment)\b  # They take long, and have own tests.
    | ^(make|pip|dask|git|sh|npm)\b | \b(benchmarks|scripts)/
    | lightbin\ node\ run\b[^&\n]*$                           # It never ends.
    | \b(KEY|FOLDER|DIR|FILE|NAME|INVITE)\b                   # The reader fills these in.
    """,
    re.MULTILINE | re.VERBOSE,
)
FENCE = re.compile(
    r"^(?: *<!-- (before|not run): (.*) -->\n+)? *```(\w*)\n((?s:.*?))^ *```$", re.MULTILINE
)


class Block(NamedTuple):
    place: str
    language: str
    code: str
    before: str
    may_run: bool

    @property
    def on_loopback(self):
        code = re.sub(r"\d+(\.\d+){3}:\d+", "127.0.0.1:0", f"{self.before}\n{self.code}")
        return re.sub(r"/ip4/[\d.]+/tcp/\d+", "/ip4/127.0.0.1/tcp/0", code)


def blocks_of(page):
    text = page.read_text()
    found = list(FENCE.finditer(text))
    assert 2 * len(found) == len(re.findall("^ *(?:```|~~~)", text, re.MULTILINE)), page
    for match in found:
        marker, note, language, code = match.groups()
        place = f"{page.name}:{text.count('\n', 0, match.start(4))}"
        before = note if marker == "before" else ""
        yield Block(place, language, textwrap.dedent(code), before, marker != "not run")


PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/**/*.md"))]
BLOCKS = [block for page in PAGES for block in blocks_of(page)]


def each_block(*languages, only=lambda _: True):
    blocks = [block for block in BLOCKS if block.language in languages and only(block)]
    assert blocks
    return pytest.mark.parametrize("block", blocks, ids=lambda block: block.place)


class Given:
    """What a snippet may take for granted. Each method makes the value of that name."""

    def __init__(self, stack):
        self._stack = stack

    def lightbin(self):
        return lightbin

    def objects(self):
        return [f"{kind}{number}" for kind in ("o", "paper-") for number in (1, 2, 3, 12)]

    def probe(self):
        return lambda name, *_: "1" in name

    def graph(self):
        return networkx.DiGraph([("ann", "bob"), ("bob", "cy"), ("cy", "eve"), ("eve", "ann")])

    def home(self, path="given/ann"):
        """Ann's. Bob is a member too, but is offline."""
        ann = lightbin.Home.create(path, name="ann")
        bob = lightbin.Home.create(f"{path}-bob").public_key
        members, timing = {"ann": ann.public_key, "bob": bob}, lightbin.Timing(20, 300, 300, 1)
        genesis = lightbin.new_group(members, self.objects(), sealers=["ann"], timing=timing)
        ann.join(genesis, transport="tls")
        return ann

    def invite(self):
        """To a group whose founder is online."""
        home = lightbin.Home.create("given/founder")
        home.found(self.objects(), timing=lightbin.Timing(100, deals=1))
        return self._stack.enter_context(lightbin.BlockingNode(home, scores=False)).group.invite()

    def node(self):
        return lightbin.Node(self.home("given/node"))

    def host(self):
        return pytest.importorskip("libp2p").new_host()


@pytest.fixture(autouse=True)
def hang_alarm(request):
    before = signal.signal(signal.SIGALRM, lambda *_: sys.exit("the snippet hung"))
    signal.alarm(int(request.config.getoption("--hang-after")))
    yield
    signal.alarm(0)
    signal.signal(signal.SIGALRM, before)


@pytest.fixture
def nothing_waits(monkeypatch):
    follow = Calls.follow

    async def follow_briefly(*arguments):
        async with aclosing(follow(*arguments)) as verdicts:
            with suppress(TimeoutError):
                yield await asyncio.wait_for(anext(verdicts), 1)

    report = {"type": "report", "phase": "work", "objects": ["o1", "o2"], "values": [1, None]}
    monkeypatch.setattr(Calls, "follow", follow_briefly)
    monkeypatch.setattr(Questions, "ask", lambda *_: True)
    monkeypatch.setattr(sys, "stdin", io.StringIO(json.dumps(report)))


def unassigned_names(code):
    """Those that the code reads, and never binds at its top level."""
    table = symtable.symtable(f"async def _():\n{textwrap.indent(code, ' ')}", "snippet", "exec")
    function = table.lookup("_").get_namespace()
    read = {node.id for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name)}
    return read - set(function.get_locals())


@each_block("python")
@pytest.mark.usefixtures("nothing_waits")
def test_python(block, tmp_path, monkeypatch, caplog):
    source = block.on_loopback
    code = compile(source, block.place, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    if not block.may_run:
        return
    monkeypatch.chdir(tmp_path)
    names, needed = {"__name__": "__main__"}, unassigned_names(source) & vars(Given).keys()

    async def run(given):
        async with AsyncExitStack() as stack:
            names.update({name: getattr(given, name)() for name in needed})
            if "host" in needed:
                loopback = pytest.importorskip("multiaddr").Multiaddr("/ip4/127.0.0.1/tcp/0")
                await stack.enter_async_context(names["host"].run([loopback]))
            if "node" in needed:
                await stack.enter_async_context(names["node"])
            if awaitable := eval(code, names):
                await awaitable

    with ExitStack() as stack:
        given = Given(stack)
        if not (code.co_flags & CO_COROUTINE or needed & {"host", "node"}):
            exec(code, names | {name: getattr(given, name)() for name in needed})
        elif re.search(r"\btrio\b", source) or "host" in needed:
            pytest.importorskip("trio").run(run, given)
        else:
            asyncio.run(run(given))
    # A probe that raises counts as a pass, and shows only here.
    assert [message for message in caplog.messages if "the probe of" in message] == []


def commands_in(code):
    """The arguments of each `lightbin` command."""
    for line in code.replace("\\\n", " ").splitlines():
        line = re.sub(r"\$\(.*?\)", "word", re.sub(r"^\w*\$ ", "", line))
        if re.search(r"(^|[;&|] +)(\w+=\S+ )*lightbin ", line):
            lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
            lexer.whitespace_split = True
            words = list(lexer)
            ends = [at for at, word in enumerate([*words, ";"]) if re.fullmatch("[;&|<>]+", word)]
            for start, end in zip([-1, *ends], ends, strict=False):
                if "lightbin" in (command := words[start + 1 : end]):
                    yield command[command.index("lightbin") + 1 :]


def is_script(block):
    return block.language == "sh" or bool(list(commands_in(block.code)))


@each_block("sh", "console", "")
def test_commands_parse(block):
    for arguments in commands_in(re.sub(r"\bKEY\b", A_KEY, block.code)):
        build_app().parse_args(arguments)
    for path in re.findall(r"\b(?:benchmarks|examples|scenarios|scripts)/[\w./-]+", block.code):
        assert (CHECKOUT / path).exists()


def test_a_wrong_command_would_be_found():
    line = "ann$ lightbin status && X=1 lightbin scores \\\n --colour=no > out  # lightbin"
    right, wrong = commands_in(line)
    assert (right, wrong) == (["status"], ["scores", "--colour=no"])
    with pytest.raises(CycloptsError):
        build_app().parse_args(wrong)


@each_block("sh", "", only=lambda b: b.may_run and is_script(b) and not ONLY_PARSED.search(b.code))
def test_shell(block, tmp_path, monkeypatch):
    if "curl" in block.code and not shutil.which("curl"):
        pytest.skip("curl is not installed")
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text)
    home = tmp_path / ".local/share/lightbin"
    if "lightbin init" not in block.on_loopback:
        Given(None).home(home)
    # A person would not type on before the daemon is up.
    wait = 'until [ -s "$LIGHTBIN_HOME/api-url" ]; do kill -0 $!; sleep 0.05; done'
    script = re.sub("&$", f"&\n{wait}", block.on_loopback, flags=re.MULTILINE)
    prelude = f'lightbin() {{ {shlex.quote(sys.executable)} -m lightbin "$@"; }}'
    own = {"HOME": str(tmp_path), "LIGHTBIN_HOME": str(home), "no_proxy": "*"}
    command = ["bash", "-e", "-o", "pipefail", "-c", f"{prelude}\n{script}"]
    options = {"env": os.environ | own, "stdin": subprocess.DEVNULL, "process_group": 0}
    with subprocess.Popen(command, **options) as shell:
        try:
            assert shell.wait() == 0
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)


@each_block("toml", "json")
def test_data_parses(block):
    assert (tomllib if block.language == "toml" else json).loads(block.code)
