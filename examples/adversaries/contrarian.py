"""Posts last, and contradicts what anybody else has reported: `pipe=python3 contrarian.py`."""

import json
import sys

said = {}
for post in map(json.loads, sys.stdin):
    if post["type"] == "report" and post["phase"] == "work":
        print('{"type": "peek"}', flush=True)
        for other in json.loads(sys.stdin.readline())["posts"]:
            if other["type"] == "report" and other["player"] != post["player"]:
                said.update(zip(other["objects"], other["values"], strict=False))
        own = zip(post["objects"], post["values"], strict=True)
        post["values"] = [
            value if said.get(name) is None else 1 - said[name] for name, value in own
        ]
    print(json.dumps(post), flush=True)
