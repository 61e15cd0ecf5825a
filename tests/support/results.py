"""What a command left behind."""

import csv
import json
from dataclasses import dataclass
from pathlib import Path

PATIENT = ["--set=deadlines.short-round-ms=60000", "--set=deadlines.work-round-ms=60000"]
"""For runs in which nobody should be late, however busy the machine is."""
BRISK = [
    "--set=deadlines.gossip-delay-ms=60",
    "--set=deadlines.short-round-ms=300",
    "--set=deadlines.work-round-ms=400",
]
"""For runs that have to sit out deadlines."""
SHORT = ["--strategy=paper", "--objects=20", "--budget=20"]
"""For runs whose point is not scoring: a third of the rounds."""


def rows_of(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@dataclass
class Result:
    status: int
    output: str
    complaint: str
    folder: Path

    @property
    def summary(self):
        return json.loads((self.folder / "summary.json").read_text())

    @property
    def peers(self):
        return {peer["player"]: peer for peer in self.summary["peers"]}

    @property
    def failed_checks(self):
        return [check["name"] for check in self.summary["checks"] if not check["ok"]]

    @property
    def predictions(self):
        return rows_of(self.folder / "predictions.csv")
