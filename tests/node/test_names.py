"""Names that differ only in Unicode normal form are one name."""

import pytest

import lightbin
from lightbin.crypto.keys import Identity
from lightbin.protocol.names import canonical
from lightbin.testing import Group

pytestmark = pytest.mark.virtual_clock

NFC, NFD = "Zo\u00eb", "Zoe\u0308"


async def test_an_object_keeps_its_first_spelling_and_answers_to_both():
    async with Group(["ann", "bob"], [NFD, "other"]) as group:
        ann, asked = group["ann"], []
        await group["bob"].add_objects([NFC])
        assert await ann.set_opinions({NFC: False, "nosuch": True}) == ["nosuch"]
        scores = await group.score({"ann": lambda _: True, "bob": asked.append}, budget=2)
        assert (list(scores["ann"]), sorted(asked)) == ([NFD, "other"], [NFD, "other"])
        assert (scores["ann"][NFC].value, (await ann.explain(NFC)).object) == (False, NFD)
        await ann.retire_objects([NFC])
        assert ann.objects() == ["other"]


async def test_members_topics_and_graphs_answer_to_both():
    async with Group(["ann", NFC], sealers=["ann"]) as group:
        ann = group["ann"]
        with pytest.raises(lightbin.InputError, match="is taken"):
            await ann.group.admit(NFD, Identity.generate().public_key)
        await ann.trust(NFD, 2, graph=NFD)
        await ann.trust(NFC, 1, graph=NFC)
        await ann.mute(NFD)
        assert ann.leanings() == {NFC: "muted"}
        await ann.reset(NFD)
        await ann.post(NFD, b"said")
        assert ann.reputation(NFD, "max-flow")[NFC] == 3
        assert len(await ann.posts(NFC)) == 1


def test_a_genesis_cannot_have_both_spellings():
    with pytest.raises(lightbin.InputError, match="2 objects are named"):
        lightbin.new_group({"ann": Identity.generate().public_key}, [NFC, NFD])


def test_characters_that_some_pythons_do_not_know_are_left_alone():
    balinese = "\u1b05\u1b35"
    assert canonical(f"{NFD}{balinese}{NFD}") == f"{NFC}{balinese}{NFC}"
