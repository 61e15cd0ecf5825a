"""The built-in `hijack`, as a program: `--byzantine 'pipe=python3 hijack.py:2'`."""

import json
import os
import sys
from pathlib import Path

plot = json.loads(Path(os.environ["LIGHTBIN_PLOT"], "plot.json").read_bytes())
reported = set()
for post in map(json.loads, sys.stdin):
    if post["type"] == "trust":
        post["edges"] = {peer: 65535 for peer in plot["accomplices"][:64] if peer != post["player"]}
    if post["type"] == "report":
        # Where it may choose, it piles onto the same objects as its accomplices.
        reported.update(post["dealt"])
        chosen = [name for name in plot["targets"] if name not in reported]
        post["objects"] = (post["dealt"] + chosen)[: len(post["objects"])]
        reported.update(post["objects"])
        # It passes for a victim on the sample, and then says the opposite.
        lies = post["phase"] == "work"
        post["values"] = [plot["centre"][name] ^ lies for name in post["objects"]]
    print(json.dumps(post), flush=True)
