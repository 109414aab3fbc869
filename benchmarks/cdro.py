"""What CDRO's reweighting adds to the time of plain training, with the quick preset on the demo."""

from pathlib import Path

import sasp_core
from benchmarks.measure import row, seconds, shown, timed_row
from sasp_core.demo.survey import write_demo
from sasp_core.training.runs import Run


def run(folder: Path) -> None:
    split = sasp_core.split(write_demo(folder / "demo"))
    plain, cdro = (
        seconds(lambda name=name, eta=eta: sasp_core.train(split, folder / name, folds=["fold1"], quick=True, eta=eta))
        for name, eta in (("erm", 0), ("cdro", None))
    )
    row("CDRO's wall time", shown(cdro), "ratio ≤ 1.15", cdro <= 1.15 * plain, f"ERM: {shown(plain)}", cdro / plain)
    timed_row(
        "The quick preset on the demo", cdro, 300, more=f", to mAP50 {Run(folder / 'cdro').result['val_map50']:.2f}"
    )
