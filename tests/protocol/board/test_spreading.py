"""Frames, and the trees along which they travel."""

import pytest
from signers import Signers

from lightbin.protocol.board.messages import bundle, read_frame, write_frames
from lightbin.protocol.board.overlay import Overlay
from lightbin.protocol.limits import MAX_FRAME_BYTES, MAX_POST_BYTES
from lightbin.protocol.wire import Violation, encode


def test_a_frame_may_be_as_large_as_the_limit_and_no_larger():
    body = bytes(MAX_FRAME_BYTES - 6)
    assert (len(encode([body])), read_frame(encode([body]))) == (MAX_FRAME_BYTES, [body])
    with pytest.raises(Violation, match="over the limit"):
        read_frame(encode([body + b"x"]))
    assert len(list(write_frames([body[: len(body) // 2 + 1]] * 2))) == 2


def test_a_notarization_goes_down_exactly_the_branches_that_have_a_voter():
    group, everyone = Signers(32, sealers=range(4)).group, set(range(32))
    positions = [Overlay(group, me).tree_position(0, everyone) for me in range(32)]
    for position in positions:
        with_voters = {child for child in position.children if positions[child].voters_below}
        assert position.children_to_voters == with_voters


def test_a_blocks_posts_are_bundled_whole_and_each_bundle_fits_a_frame():
    posts = [bytes([number]) * MAX_POST_BYTES for number in range(9)]
    frames = write_frames(bundle(posts))
    assert [post for frame in frames for sent in read_frame(frame) for post in sent.posts] == posts
