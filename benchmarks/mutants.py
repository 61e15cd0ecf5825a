"""What share of small, mechanical changes to the protocol the fuzzer and the tests notice.

A copy of the package is imported once. Each mutant then replaces one function in a forked process,
and meets only the schedules and tests that reach its line. It needs `pip install mutmut`.

    python benchmarks/mutants.py [--mutants 200] [--schedules 8] [--only NUMBER ...]
"""

import argparse
import contextlib
import gc
import math
import multiprocessing
import resource
import shutil
import signal
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from difflib import ndiff
from functools import cache, partial
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from types import CodeType, FunctionType

import libcst as cst
import pytest
from libcst import matchers
from libcst.metadata import ParentNodeProvider, PositionProvider
from mutmut.mutation.mutators import mutation_operators

ROOT = Path(__file__).parents[1]
TARGETS = ["board/*.py", "charter/*.py", "peer.py"]
TESTS = [
    "tests/protocol/board",
    "tests/protocol/charter",
    "tests/protocol/test_peer.py",
    "tests/protocol/test_peer_forks.py",
    "tests/protocol/test_peer_state.py",
    "tests/protocol/test_vectors.py",
    "tests/testnet/netsim/test_simulator.py",
]
# These only run many schedules, and would take most of the time.
FUZZING_TESTS = "batch or replays or any_number or whose_neighbours"
SEEDS = range(100)
# mutmut's other kinds reword a message, or put in a None that crashes and so flatters the share.
KINDS = {
    *("number", "name", "keyword", "operator", "operator.unary"),
    *("assignment.augmented", "match", "if_expression"),
}
DROPPABLE = (
    matchers.Expr(matchers.Call())
    | matchers.Raise()
    | matchers.AugAssign()
    | matchers.Assign([matchers.AssignTarget(matchers.Subscript())])
)
MEMORY_CAP_BYTES = 3 * 2**30


@dataclass(frozen=True)
class Mutant:
    path: Path
    module: cst.Module
    old: cst.CSTNode
    new: cst.CSTNode
    lines: range
    """From the start of its statement to its own end."""

    def __str__(self) -> str:
        old, new = (self.module.code_for_node(node).splitlines() for node in (self.old, self.new))
        changes = (" ".join(line.split()) for line in ndiff(old, new) if line[0] in "-+")
        return f"{self.path.parent.name}/{self.path.name}:{self.lines[0]}  {'  '.join(changes)}"

    def install(self) -> None:
        source = self.module.deep_replace(self.old, self.new).code
        codes = dict(named_codes(compile(source, self.path, "exec")))
        for function in imported_functions()[str(self.path)]:
            function.__code__ = codes.get(function.__code__.co_qualname, function.__code__)


def named_codes(code: CodeType) -> Iterator[tuple[str, CodeType]]:
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            if inner.co_name not in ("<lambda>", "__annotate__"):
                yield inner.co_qualname, inner
            yield from named_codes(inner)


@cache
def imported_functions() -> dict[str, list[FunctionType]]:
    by_file = defaultdict(list)
    for function in gc.get_objects():
        if type(function) is FunctionType:
            by_file[function.__code__.co_filename].append(function)
    return dict(by_file)


def replacements(node: cst.CSTNode) -> Iterator[cst.CSTNode]:
    for node_type, kind, operator in mutation_operators:
        if kind in KINDS and isinstance(node, node_type):
            yield from operator(node)
    if matchers.matches(node, DROPPABLE):
        yield cst.Pass()


def mutants_of(path: Path) -> Iterator[Mutant]:
    """Only the bodies of functions are changed."""
    wrapper = cst.MetadataWrapper(cst.parse_module(path.read_text()))
    spans, parents = wrapper.resolve(PositionProvider), wrapper.resolve(ParentNodeProvider)

    def below(node: cst.CSTNode) -> Iterator[cst.CSTNode]:
        if not isinstance(node, cst.Annotation | cst.FunctionDef):
            yield node
            for child in node.children:
                yield from below(child)

    for function in matchers.findall(wrapper.module, matchers.FunctionDef()):
        for node in below(function.body):
            for new in replacements(node):
                statement = node
                while not isinstance(statement, cst.BaseStatement):
                    statement = parents[statement]
                lines = range(spans[statement].start.line, spans[node].end.line + 1)
                yield Mutant(path, wrapper.module, node, new, lines)


@dataclass
class Check:
    """A schedule or a test."""

    name: str
    passes: Callable[[], bool]
    cpu_s: float = 0.0
    lines: set[tuple[str, int]] = field(default_factory=set)

    def survey(self) -> None:
        """See that it passes as the code stands, and note what it reaches."""

        def note(code: CodeType, line: int) -> object:
            self.lines.add((code.co_filename, line))
            return monitoring.DISABLE

        monitoring, tool = sys.monitoring, sys.monitoring.COVERAGE_ID
        monitoring.use_tool_id(tool, "mutants")
        monitoring.register_callback(tool, monitoring.events.LINE, note)
        monitoring.set_events(tool, monitoring.events.LINE)
        monitoring.restart_events()
        start = time.process_time()
        if not self.passes():
            raise RuntimeError(f"{self.name} fails without a mutant")
        self.cpu_s = time.process_time() - start
        monitoring.free_tool_id(tool)

    def reaches(self, mutant: Mutant) -> bool:
        return any((str(mutant.path), line) in self.lines for line in mutant.lines)


def first_to_catch(mutant: Mutant, checks: Sequence[Check]) -> str | None:
    """A check that takes several times its usual CPU time has caught the mutant too."""
    context = multiprocessing.get_context("fork")
    running = context.RawValue("i", -1)

    def run() -> None:
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP_BYTES, MEMORY_CAP_BYTES))
        mutant.install()
        for running.value, check in enumerate(checks):
            signal.setitimer(signal.ITIMER_PROF, 2 + 5 * check.cpu_s)
            if not check.passes():
                sys.exit(1)

    if not checks:
        return None
    process = context.Process(target=run)
    process.start()
    process.join()
    if running.value < 0:
        raise RuntimeError(f"could not install {mutant}")
    if not process.exitcode:
        return None
    return checks[running.value].name + " (timed out)" * (process.exitcode == -signal.SIGPROF)


def schedules() -> list[Check]:
    """Those of the smallest groups come first, since they are the quickest."""
    from lightbin.testnet.netsim.fuzz import try_seed
    from lightbin.testnet.netsim.plan import draw_plan

    seeds = sorted(SEEDS, key=lambda seed: draw_plan(seed).hosts)
    return [Check(f"seed {seed}", lambda s=seed: not try_seed(s).failure) for seed in seeds]


def passes(test: pytest.Item) -> bool:
    test.ihook.pytest_runtest_protocol(item=test, nextitem=None)
    return not test.session.testsfailed


@dataclass
class Experiment:
    """A pytest plugin, which takes over once the tests are collected."""

    sample: dict[int, Mutant]
    most_schedules: int
    longest_test_s: float

    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        if session.testsfailed:
            return None  # pytest then says what it could not collect.
        session.config.pluginmanager.unregister(name="terminalreporter")
        fuzzer = schedules() if self.most_schedules else []
        imported_functions()
        gc.freeze()  # Or each fork would copy and scan the whole heap.
        tests = [Check(test.name, partial(passes, test)) for test in session.items]
        for check in (*tests, *fuzzer):
            check.survey()
        tests = [check for check in tests if check.cpu_s <= self.longest_test_s]
        tests.sort(key=lambda check: check.cpu_s)

        counts: Counter[str] = Counter()
        for number, mutant in self.sample.items():
            reaching = [check for check in fuzzer if check.reaches(mutant)]
            seed = first_to_catch(mutant, reaching[: self.most_schedules])
            test = first_to_catch(mutant, [check for check in tests if check.reaches(mutant)])
            counts.update(fuzzer=bool(seed), tests=bool(test), either=bool(seed or test))
            verdict = "caught" if seed or test else "SURVIVED"
            print(number, verdict, seed or "-", test or "-", mutant, sep="\t", flush=True)
        for name, count in counts.items():
            print(f"caught by {name}: {count} of {len(self.sample)}")
        return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--mutants", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--schedules", type=int, default=8, help="the most for one mutant")
    parser.add_argument("--tests", nargs="+", default=TESTS, metavar="PATH")
    parser.add_argument("--longest-test", type=float, default=math.inf, metavar="SECONDS")
    parser.add_argument("--only", type=int, nargs="+", help="these numbers of the sample")
    options = parser.parse_args()

    with TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name in ("lightbin", "tests", "docs"):
            shutil.copytree(ROOT / name, name)
        shutil.copy(ROOT / "pyproject.toml", folder)
        # The simulator's tests use none of its fixtures, which import all of the launcher.
        Path("tests/testnet/conftest.py").unlink()
        sys.path.insert(0, str(Path.cwd()))

        protocol = Path.cwd() / "lightbin" / "protocol"
        paths = sorted(path for target in TARGETS for path in protocol.glob(target))
        mutants = [mutant for path in paths for mutant in mutants_of(path)]
        print(f"{len(mutants)} possible mutants", flush=True)
        Random(options.seed).shuffle(mutants)
        sample = {number: mutants[number] for number in options.only or range(options.mutants)}
        arguments = ["-qs", "--tb=line", "-k", f"not ({FUZZING_TESTS})", *options.tests]
        experiment = Experiment(sample, options.schedules, options.longest_test)
        sys.exit(pytest.main(arguments, [experiment]))


if __name__ == "__main__":
    main()
