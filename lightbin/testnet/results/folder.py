"""The folder that a run's results go to."""

import fcntl
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from lightbin.errors import InputError

PREDICTIONS_FILE = "predictions.csv"
CONSENSUS_FILE = "consensus.csv"
SUMMARY_FILE = "summary.json"
REPORT_FILE = "report.html"
BOARD_FILE = "board.db"
REPUTATION_FILE = "reputation.csv"
PEERS_FOLDER = "peers"
PLOT_FOLDER = f"{PEERS_FOLDER}/plot"

_FILES = (PREDICTIONS_FILE, CONSENSUS_FILE, REPUTATION_FILE, SUMMARY_FILE, REPORT_FILE, BOARD_FILE)
_OUTPUTS = (*_FILES, PEERS_FOLDER)


@contextmanager
def claim_folder(
    folder: Path, kind: str = "run", outputs: Sequence[str] = _OUTPUTS, kept: Sequence[str] = ()
) -> Iterator[None]:
    """Clear an earlier run's results but those `kept`, and never a file that is not lightbin's."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    marker_file = folder / f".lightbin-{kind}"
    leftovers = [folder / name for name in (*outputs, *kept) if (folder / name).exists()]
    if leftovers and not marker_file.exists():
        raise InputError(
            f"{leftovers[0]} is in the way, and no {kind} wrote it: choose another --out"
        )
    folder.mkdir(parents=True, exist_ok=True)
    with marker_file.open("w") as marker:
        try:
            fcntl.flock(marker, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"another {kind} is using {folder}") from None
        for path in leftovers:
            if path.name in kept:
                continue
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()
        yield
