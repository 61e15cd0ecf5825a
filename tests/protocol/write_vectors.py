"""Makes the rounds of `docs/vectors.json` anew, from its keys. Run it when a format changes."""

import json
from pathlib import Path

from lightbin.crypto.hashing import digest
from lightbin.crypto.keys import Identity
from lightbin.protocol.board.blocks import Block, sign_block
from lightbin.protocol.board.messages import write_frames
from lightbin.protocol.board.overlay import Overlay
from lightbin.protocol.board.posts import NO_HASH, Entry, sign_post
from lightbin.protocol.board.votes import Certificate, VoteKind, sign_vote
from lightbin.protocol.election.commitments import Commitments
from lightbin.protocol.group import Group, Member, Timing
from lightbin.protocol.history import SealedBlock
from lightbin.protocol.moves import Join, Reveal
from lightbin.protocol.scoring.public import PublicState
from lightbin.protocol.versions import VERSION
from lightbin.protocol.wire import encode

FILE = Path(__file__).parents[2] / "docs" / "vectors.json"


def main():
    vectors = json.loads(FILE.read_text())
    keys = [Identity(bytes.fromhex(key)) for key in vectors["private_keys"]]
    members = [Member(f"m{i}", key.public_key) for i, key in enumerate(keys)]
    group = Group.found(b"vectors", members, range(4), [f"o{i}" for i in range(12)], Timing())
    public, parent, heads, rounds = PublicState(group), group.id, {}, []
    while not public.agenda.phase.has_probes:
        number, posts = public.agenda.round, []
        for author in sorted(public.plan.awaited):
            own = Commitments(author, digest("vector secret", author))
            join = Join(own.ballots.anchor, own.seed_shares.anchor, 6)
            move = Reveal(public.agenda.randomness.next_link(own)) if number else join
            place = (
                (heads[author].entry.sequence + 1, heads[author].hash) if number else (0, NO_HASH)
            )
            entry = Entry(0, author, 0, *place, number, encode(move))
            posts.append(sign_post(group, keys[author], entry))
            heads[author] = posts[-1]
        slot, hashes = number + 1, tuple(post.hash for post in posts)
        block = Block(0, slot, slot, parent, number, True, hashes, (), (), VERSION)
        signed = sign_block(group, keys[group.proposer(slot)], block)
        votes = (sign_vote(group, key, VoteKind.FINALIZE, slot, signed.hash) for key in keys[:3])
        signatures = tuple((vote.sealer, vote.signature) for vote in votes)
        certificate = Certificate(VoteKind.FINALIZE, slot, parent := signed.hash, signatures)
        (frame,) = write_frames([certificate, signed.proposal, *(post.raw for post in posts)])
        rounds.append({"block_hash": parent.hex(), "frame": frame.hex()})
        public.absorb(SealedBlock(parent, slot, [post.entry for post in posts], (), True, False))
    randomness = public.agenda.randomness
    vectors |= {
        "format": VERSION,
        "genesis": group.genesis.hex(),
        "group_id": group.id.hex(),
        "neighbours": [sorted(Overlay(group, m).neighbours(m)) for m in range(4)],
        "rounds": rounds,
        "leaders": randomness.election.leaders,
        "first_seed": randomness.beacon.seeds[0].hex(),
        "sample": public.survey.hand(0),
    }
    FILE.write_text(json.dumps(vectors, indent=1) + "\n")


if __name__ == "__main__":
    main()
