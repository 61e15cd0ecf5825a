"""What the group in `homes.tar.xz` scored, and how its nodes were observed."""

from dataclasses import asdict

FIRST = [*(f"o{number}" for number in range(24)), "caf\u00e9"]
SECOND = [f"o{number}" for number in range(24, 36)]


def likes(name):
    return name in FIRST[::3] or name in SECOND[::3]


async def observe(node):
    scores = await node.scores()
    return {
        "members": {member.name: member.role.value for member in node.group.members()},
        "objects": node.objects(),
        "scores": {name: asdict(scores[name]) for name in FIRST},
        "reasons": [
            {field: getattr(reason, field) for field in ("peer", "value", "weight", "rating")}
            for reason in (await node.explain("o5")).reasons
        ],
        "reputation": node.reputation(),
        "trust": node.reputation("downloads"),
        "leanings": node.leanings(),
        "posts": [[post.by, post.topic, post.data.decode()] for post in await node.posts()],
        "motions": [motion.text for motion in node.group.motions()],
        "unsealed": node.status().unsealed,
    }
