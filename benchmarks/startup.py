"""How long the first words take."""

import os
import subprocess
import sys
from pathlib import Path

from benchmarks.measure import real_data, seconds, timed_row


def sasp(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "sasp_core", *map(str, arguments)], check=True, capture_output=True)


def run(folder: Path) -> None:
    python = seconds(lambda: subprocess.run([sys.executable, "-c", "import numpy"], check=True), 5)
    timed_row("`sasp --help`", seconds(lambda: sasp("--help"), 5), 0.5, ("importing NumPy", python))
    if conecube := real_data("conecube"):
        command = ("split", conecube, "--out", folder / "split", "--overwrite")
        os.environ["SASP_CACHE"] = os.environ.get("SASP_TEST_CACHE") or os.environ["SASP_CACHE"]
        sasp(*command)
        timed_row("`sasp split` on cached conecube", seconds(lambda: sasp(*command), 3), 5, ("importing NumPy", python))
