"""`python -m benchmarks [NAME...]` prints a Markdown row per measure. Each gets its own process and cache.

The exit status is 1 if a target is missed.
"""

import os
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks import measure

NAMES = (
    "truth",
    "subjects",
    "ladder",
    "slices",
    "startup",
    "reading",
    "frames",
    "containers",
    "clips",
    "search",
    "tuning",
    "slider",
    "million",
    "scaling",
    "index",
    "cold",
    "growing",
    "whole",
    "embedding",
    "gpu",
    "overlap",
    "cdro",
    "cdro_truth",
)


def main(arguments: list[str]) -> None:
    if arguments[:1] == ["--inside"]:
        import_module(f"benchmarks.{arguments[1]}").run(Path(arguments[2]))
        sys.exit(bool(measure.missed))
    if unknown := set(arguments) - set(NAMES):
        sys.exit(f"Unknown benchmark {unknown.pop()!r}. Choose from: {', '.join(NAMES)}.")
    print(
        "| Work | Measured | Target | Baseline in the same run | Ratio | Met |\n|---|---|---|---|---|---|", flush=True
    )
    failed = False
    for name in arguments or NAMES:
        with tempfile.TemporaryDirectory() as folder:
            kept = name in ("truth", "subjects", "ladder", "slices") and os.environ.get(
                "SASP_TEST_CACHE"
            )  # their rows time no embedding
            private = os.environ | {"SASP_CACHE": kept or f"{folder}/cache", "SASP_HOME": f"{folder}/home"}
            command = [sys.executable, "-m", "benchmarks", "--inside", name, folder]
            failed |= bool(subprocess.run(command, env=private, check=False).returncode)
    sys.exit(int(failed))


if __name__ == "__main__":
    main(sys.argv[1:])
