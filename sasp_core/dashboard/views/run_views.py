"""Runs and comparisons as the Train and Results pages show them."""

import time
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import streamlit as st

from sasp_core.dashboard.state import address
from sasp_core.dashboard.state.navigation import errors_shown
from sasp_core.dashboard.widgets import ui
from sasp_core.dashboard.widgets.components import live_chart
from sasp_core.errors import SaspError
from sasp_core.paths import user_path
from sasp_core.reports.charts import training
from sasp_core.reports.comparison_report import comparison_files
from sasp_core.settings import IMAGE_SIZES, QUICK, TrainOptions
from sasp_core.splits.store.manifest import Split
from sasp_core.training.comparison import Comparison
from sasp_core.training.planning import from_scratch, relocated, runs_folder
from sasp_core.training.runs import Run, launch

_MODELS = ["yolov8n.pt", "yolov5xu.pt", "yolov10x.pt", "yolov8n.yaml"]
_METHODS = {
    "CDRO": "hard groups drawn more often",
    "ERM": "plain training",
    "Equal groups": "every group drawn as often",
}
_STATES = {
    "new": "Not started",
    "queued": "Queued",
    "running": "Training",
    "stopped": "Stopped",
    "failed": "Failed",
    "done": "Finished",
}


def new_folder(kind: str) -> Path:
    return runs_folder() / f"{time.strftime('%Y-%m-%d_%H.%M.%S')}_{kind.split()[0]}"


def _stored(marker: str, depth: int) -> list[Path]:
    """Newest first: the dashboard's own, and any in the folder that the URL names."""
    places = [runs_folder()]
    if extra := st.query_params.get("runs"):
        with errors_shown():
            places.append(user_path(extra))
    found = {path for place in places for level in range(depth + 1) for path in place.glob("*/" * level + marker)}
    finished = [path for path in found if not any(part.endswith(".partial") for part in path.parts)]
    return [path.parent for path in sorted(finished, reverse=True)]


def _is_about(stored: Run | Comparison, root: Path) -> bool:
    """One whose dataset has gone is offered for a folder of the same name; the images are checked before use."""
    with suppress(SaspError):
        was = Path(stored.spec.dataset)
        return was == root or (was.name == root.name and not was.exists())
    return False


def runs_of(root: Path) -> dict[str, Run]:
    runs = [run for run in map(Run, _stored("run.json", 2)) if _is_about(run, root)]
    is_crowded = len({run.name for run in runs}) < len(runs)
    return {str(run.folder) if is_crowded else run.name: run for run in runs}


def comparisons_of(root: Path) -> list[Comparison]:
    return [one for one in map(Comparison, _stored("compare.json", 1)) if _is_about(one, root)]


def options_form(has_gpu: bool, task: str) -> TrainOptions:
    presets = ["Quick", "As in the paper"]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        is_quick = (
            address.choice("Preset", "preset", presets, default=presets[has_gpu], label_visibility="visible") == "Quick"
        )
        method = address.choice(
            "Method", "training", ["CDRO", "Plain (ERM)", "Equal groups"], label_visibility="visible"
        )
        start, prefix = (
            (TrainOptions(**QUICK), "quick_") if is_quick else (TrainOptions(imgsz=IMAGE_SIZES[task]), "full_")
        )

        def number(label: str, name: str, lowest: float, highest: float, **style: Any) -> dict[str, Any]:
            return {name: address.number(label, prefix + name, getattr(start, name), lowest, highest, **style)}

        def select(label: str, name: str, options: list[str], **style: Any) -> dict[str, Any]:
            return {
                name: address.select(
                    label, prefix + name, list(dict.fromkeys([getattr(start, name), *options])), **style
                )
            }

        hint = "NAME.pt is pretrained, and NAME.yaml trains from scratch. Type any YOLO name, or a checkpoint's path."
        values = select("Model", "model", _MODELS, accept_new_options=True, help=hint)
        values |= number("Epochs", "epochs", 1, 10_000, width=140)
        values |= number("Image size", "imgsz", 32, 4096, step=32, width=140)
    with st.expander("Reweighting and other settings"):
        with st.container(horizontal=True):
            hint = "Auto: groups if there are any, else domains."
            values |= select("Reweight", "reweight", ["groups", "domains", "folds"], help=hint)
            hint = "1 − mAP on training images, or distance between embeddings."
            values |= select("Difficulty", "difficulty", ["proxy"], help=hint)
            hint = (
                "Scaled leaves equal groups alone, and gives a hard one real weight. The paper's has a fixed strength."
            )
            if address.select("Step", "step", ["Scaled", "The paper's"], help=hint) != "Scaled":
                values["eta"] = address.number("Strength η", prefix + "eta", 1.0, 0.1, 100.0, step=0.5)
            values |= number("Phases", "phases", 1, 1000)
            values |= number(
                "Patience", "patience", 0, 10_000, help="Epochs without gain before the last phase begins."
            )
            values |= number("Batch", "batch", 2, 4096)
        ui.terms("domain", "scene")
    return start.but(**values | ({} if method == "CDRO" else {"eta": 0.0, "equal": method == "Equal groups"}))


def is_of(run: Run, split: Split) -> bool:
    """Was it trained on these very folds?"""
    with suppress(OSError):
        return (run.folder / "split" / "folds.csv").read_bytes() == _folds_csv(split)
    return False


@lru_cache(1)
def _folds_csv(split: Split) -> bytes:
    return split.files()["folds.csv"]


def about(run: Run, split: Split) -> None:
    facts, place = run.about, "the current split" if is_of(run, split) else "not the current split"
    options = run.options
    ui.stats(
        [
            ("Model", facts["Model"], f"{options.imgsz} px, at most {options.epochs} epochs"),
            ("Method", facts["Method"], _METHODS[options.method]),
            ("Split", facts["Split"], place),
            ("Validated on", facts["Validated on"], f"seed {options.seed}"),
        ]
    )


def start(run: Run) -> None:
    launch([run])
    address.change(run=run.name, overlay=None)
    st.rerun()


def controls(runs: list[Run], root: Path, key: str) -> None:
    """Progress, and the button that stops or resumes these runs."""
    statuses, progresses = [run.status for run in runs], [run.progress() for run in runs]
    done, total = (sum(one[at] or 0 for one in progresses) for at in (0, 1))
    state = next(
        (
            name
            for name in ("running", "queued", "failed", "stopped", "new")
            if any(one.state == name for one in statuses)
        ),
        "done",
    )
    left = next((one[2] / (one[1] - one[0]) * (total - done) for one in progresses if one[2]), None)
    words = f"{_STATES[state]}: {done} of {total} epochs" + (
        f", at most {ui.duration(left)} left" if left and state == "running" else ""
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.progress(done / total, words)
        if state in ("running", "queued"):
            if st.button("Stop", key=f"stop-{key}", icon=":material/stop:"):
                for run in runs:
                    run.stop()
        elif state != "done" and st.button("Resume", key=f"resume-{key}", icon=":material/play_arrow:"):
            with errors_shown():
                launch([relocated(run, root) for run in runs])
                st.rerun()
    for cause in dict.fromkeys(one.cause for one in statuses if one.cause):
        ui.note(cause, "error")
    if len(runs) == 1 and runs[0].lacks_weights and st.button("Train from scratch instead", type="primary"):
        with errors_shown():
            start(from_scratch(relocated(runs[0], root), new_folder(runs[0].options.method)))


def curves(run: Run) -> None:
    histories = {fold: history for fold in run.folds if (history := run.history(fold))}
    if not histories:
        ui.text("Charts appear after the first epoch." * run.status.is_active, quiet=True)
        return
    for remark in run.remarks:
        ui.note(remark)
    folds = list(histories)
    history = histories[st.selectbox("Validating on", folds, len(folds) - 1, width=200) if len(folds) > 1 else folds[0]]
    ui.charts(
        {"Loss": training.loss(history), "Scores on held-out images": training.scores_by_epoch(history)},
        "curves",
        live_chart,
    )
    if run.options.method == "CDRO":
        figures = {
            "How hard is each group?": training.by_group(history, "difficulty"),
            "How often is it to be drawn?": training.by_group(history, "probability"),
            "And how often was it?": training.drawn(history),
        }
        ui.charts(figures, "groups", live_chart)


def comparison_table(comparison: Comparison) -> None:
    if rows := comparison.table_by_measure():
        ui.lead(comparison.conclusion)
        ui.table(rows)
        ui.text(comparison.caption, quiet=True)
        with st.container(horizontal=True):
            for name in ("table.csv", "report.html"):
                ui.download(
                    name, f"{comparison.folder.name}-{name}", lambda name=name: comparison_files(comparison)[name]
                )
    ui.notes([], comparison.remarks)
