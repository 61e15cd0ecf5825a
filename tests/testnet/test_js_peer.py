"""The JavaScript example knows only the docs, so these fail when the wire drifts from them."""

import hashlib
import importlib.util
import json
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from checkout import CHECKOUT
from nacl.bindings import crypto_scalarmult_ed25519_base_noclamp

from lightbin.crypto.hashing import digest
from lightbin.crypto.keys import is_signed_by

EXAMPLE = CHECKOUT / "examples" / "js-peer"
VECTORS = CHECKOUT / "docs" / "vectors.json"

# Rounds end once everyone has posted, so long deadlines cost nothing and load makes no post late.
PATIENT_SCENARIO = """
[deadlines]
short-round-ms = 60000
work-round-ms = 60000
program-ms = 60000
adapt = false
"""

FOLLOW_FIRST_ROUND = """
import { readFileSync } from 'node:fs'
import { decode } from '@msgpack/msgpack'
import { Board } from './board.js'
import { Group } from './wire.js'

const { genesis, rounds } = JSON.parse(readFileSync(process.argv[1]))
const board = new Board(new Group(Buffer.from(genesis, 'hex')))
const messages = decode(Buffer.from(rounds[0].frame, 'hex'))
const votes = messages[0].at(-1)
TAMPER
try {
  messages.forEach((message) => board.receive(message))
  Array.from(board.advance())
  console.log(board.head)
} catch (error) {
  console.log(error.message)
}
"""


def run(*command: str | Path, folder: Path = CHECKOUT) -> str:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module", autouse=True)
def installed_packages() -> None:
    if not shutil.which("node") or int(run("node", "--version")[1:].split(".")[0]) < 26:
        pytest.skip("Node.js 26 or later is not installed")
    # npm writes this file last, so an install that was cut short is done again.
    if not (EXAMPLE / "node_modules" / ".package-lock.json").exists():
        if not shutil.which("npm"):
            pytest.skip("npm is not installed")
        run("npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund", folder=EXAMPLE)


@pytest.mark.skipif(not importlib.util.find_spec("libp2p"), reason="py-libp2p is not installed")
def test_it_posts_validly_then_forks_and_is_exposed(lightbin, tmp_path: Path) -> None:
    scenario, out = tmp_path / "patient.toml", tmp_path / "lightbin-run"
    scenario.write_text(PATIENT_SCENARIO)
    options = (
        "--transport libp2p --peers 5 --objects 60 --clusters 1 --flips 2 --budget 30 --seed 1"
    )
    adversary = f"exec={shlex.join(['node', str(EXAMPLE / 'peer.js')])}:1"

    result = lightbin("testnet", "run", scenario, *options.split(), "--byzantine", adversary)
    assert result.status == 0, result.complaint

    summary = json.loads((out / "summary.json").read_text())
    honest, *_, js_peer = summary["peers"]
    name = js_peer["player"]
    assert summary["ok"]
    assert summary["exposed"] == [name]
    assert js_peer["accepted"] >= 4
    assert not set(js_peer["late_rounds"]) & set(range(8))

    listing = lightbin("board", out, "--player", name, "--format", "json").output
    moves = [json.loads(line)["type"] for line in listing.splitlines()]
    assert moves[:2] == ["join", "reveal"]
    assert "present" not in moves
    assert (moves[5:7] == ["reveal", "report"]) == (name in summary["leaders"])
    assert "report" in moves
    # The seed depends on every stage of the election, so the peer has followed them all.
    [log] = out.glob(f"peers/*{name}/peer.log")
    assert f"first seed: {honest['seed']}" in log.read_text()


def follow_first_round(tamper: str) -> str:
    script = FOLLOW_FIRST_ROUND.replace("TAMPER", tamper)
    return run("node", "--input-type=module", "--eval", script, VECTORS, folder=EXAMPLE).strip()


def test_it_seals_a_finalized_block() -> None:
    assert follow_first_round("") == json.loads(VECTORS.read_text())["rounds"][0]["block_hash"]


@pytest.mark.parametrize(
    "tamper",
    ["votes.pop()", "votes[0] = votes[1]", "votes[0][1][0] ^= 1"],
    ids=["too few votes", "one sealer twice", "a bad signature"],
)
def test_it_refuses_a_false_finalization(tamper: str) -> None:
    assert follow_first_round(tamper) == "a finalization without a quorum"


CHECK_SIGNATURES = """
import { readFileSync } from 'node:fs'
import { Group } from './wire.js'

const group = new Group(Buffer.from(JSON.parse(readFileSync(process.argv[1])).genesis, 'hex'))
for (const text of process.argv.slice(2)) {
  const bytes = Buffer.from(text, 'hex')
  const member = { key: bytes.subarray(0, 32) }
  console.log(group.isSignedBy(member, 'post', Buffer.alloc(0), bytes.subarray(32)))
}
"""


def test_it_judges_odd_signatures_as_libsodium_does() -> None:
    order = 2**252 + 27742317777372353535851937790883648493
    neutral, secret = (1).to_bytes(32, "little"), 7
    group_id = digest("group", bytes.fromhex(json.loads(VECTORS.read_text())["genesis"]))
    message = b"lightbin/1 post\0" + group_id + bytes(8)

    def point(scalar: int) -> bytes:
        return crypto_scalarmult_ed25519_base_noclamp(scalar.to_bytes(32, "little"))

    def signed(key: bytes, secret: int, r: bytes, nonce: int, excess: int = 0) -> bytes:
        challenge = int.from_bytes(hashlib.sha512(r + key + message).digest(), "little")
        return key + r + ((nonce + challenge * secret) % order + excess).to_bytes(32, "little")

    cases = [
        signed(point(secret), secret, point(5), 5),
        signed(point(secret), secret, neutral, 0),
        signed(neutral, 0, point(5), 5),
        signed((2**255 - 18).to_bytes(32, "little"), 0, point(5), 5),
        signed(point(secret), secret, point(5), 5, excess=order),
    ]
    script = ("node", "--input-type=module", "--eval", CHECK_SIGNATURES, VECTORS)
    verdicts = map(json.loads, run(*script, *map(bytes.hex, cases), folder=EXAMPLE).split())
    expected = [is_signed_by(case[:32], message, case[32:]) for case in cases]
    assert list(verdicts) == expected == [True, False, False, False, False]
