"""The forms that start a run and a comparison."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import streamlit as st

from sasp_core.dashboard.state import address, jobs, remedies
from sasp_core.dashboard.state.navigation import errors_shown
from sasp_core.dashboard.views.run_views import id_of
from sasp_core.dashboard.widgets import ui
from sasp_core.features.devices import fallbacks
from sasp_core.links.analysis import Analysis
from sasp_core.progress import Progress
from sasp_core.settings import IMAGE_SIZES, QUICK, Settings, TrainOptions
from sasp_core.splits.store.manifest import Split
from sasp_core.training.arms import create_comparison
from sasp_core.training.curriculum import notices_about
from sasp_core.training.models import cpu_seconds
from sasp_core.training.names import MAX_NAME, METHODS, comparison_name, rename, run_name, runs_folder
from sasp_core.training.planning import create_run
from sasp_core.training.runs import launch

_MODELS = ["yolov8n.pt", "yolov5xu.pt", "yolov10x.pt", "yolov8n.yaml"]
_METHODS = {"CDRO": "CDRO", "Plain (ERM)": METHODS["ERM"], "Equal groups": "Equal groups"}  # by their addresses
_PRESETS = {"Quick": "Quick", "As in the paper": "Full length"}


@dataclass(frozen=True, eq=False)
class Forms:
    split: Split
    split_name: str
    analysis: Analysis
    settings: Settings
    has_gpu: bool
    has_leaks: bool

    def one_run(self, taken: Collection[str]) -> None:
        options, rounds = self._options(has_method=True), self.split.partition.rounds()
        labels = {f"Validate on {one.name}": [one.name] for one in rounds}
        labels |= {"Every fold in turn": [one.name for one in rounds]} if len(rounds) > 1 else {}
        with st.container(horizontal=True, vertical_alignment="bottom"):
            folds = labels[address.select("Fold to hold out and score", "fold", list(labels), width=220)]
            name = _name(run_name(options, folds), taken)
            is_started = _start_button("Train despite the leaks" if self.has_leaks else "Start training")
        ui.text(f"It trains on “{self.split_name}”. {self._estimate(options, len(folds))}", quiet=True)
        if is_started:
            with errors_shown():
                out = _new_folder(options.method)
                run = create_run(self.split, out, options, folds, analysis=self.analysis, split_name=self.split_name)
                rename(run.folder, name)
                launch([run])
                address.change(run=id_of(run), overlay=None)
                st.rerun()

    def comparison(self, taken: Collection[str]) -> None:
        ui.text(
            "A comparison trains one model in three ways, its arms: ordinary training on a random split, ordinary "
            "training on SASP's split, and CDRO on SASP's split. All are scored on one test set that none has seen. "
            "It makes its own splits, with the settings on Tune. Each seed repeats it with other random choices.",
            quiet=True,
        )
        options = self._options(has_method=False)
        with st.container(horizontal=True, vertical_alignment="bottom"):
            seeds = address.number("Seeds", "seeds", 3, 1, 20, width=130)
            placeholder = "The dataset's own if it is sound, or else a share that SASP picks"
            groups = address.several("Test set", "test_groups", self.analysis.groups.names, placeholder=placeholder)
            options = options.but(equal=address.toggle("Add an arm that samples every group equally", "equal"))
        with st.container(horizontal=True, vertical_alignment="bottom"):
            name = _name(comparison_name(options, seeds), taken)
            is_started = _start_button("Start the comparison")
        ui.text(self._estimate(options, (3 + options.equal) * seeds), quiet=True)

        def prepare(progress: Progress) -> str:
            out = _new_folder("compare")
            made = create_comparison(
                self.analysis, self.settings, options, out, seeds=seeds, test_groups=groups, progress=progress
            )
            rename(made.folder, name)
            launch(made.runs)
            return id_of(made)

        root = self.split.dataset.root
        if is_started and (earlier := jobs.find("compare", root)) and not earlier.is_running:
            earlier.forget()
        job = jobs.start("compare", root, prepare) if is_started else jobs.find("compare", root)
        if job and jobs.finished(job):
            job.forget()
            address.change(comparison=job.result)
            st.rerun()

    def _estimate(self, options: TrainOptions, folds: int) -> str:
        lasting = "Training carries on if you close this tab, or even the server."
        if self.has_gpu:
            return f"It will train on the GPU. {lasting}"
        first = self.split.partition.rounds()[0]
        seconds = folds * cpu_seconds(options, len(first.train), len(first.val) + len(first.test))
        why = fallbacks[0] if fallbacks else "No GPU was found."
        return f"{why} On this CPU, expect {ui.duration(0.7 * seconds)} to {ui.duration(1.6 * seconds)}. {lasting}"

    def _options(self, *, has_method: bool) -> TrainOptions:
        shown = {"label_visibility": "visible"}
        with st.container(horizontal=True, vertical_alignment="bottom"):
            is_quick = (
                address.choice(
                    "Preset",
                    "preset",
                    list(_PRESETS),
                    format_func=_PRESETS.get,
                    default=list(_PRESETS)[self.has_gpu],
                    **shown,
                )
                == "Quick"
            )
            method = (
                address.choice("Method", "training", list(_METHODS), format_func=_METHODS.get, **shown)
                if has_method
                else "CDRO"
            )
            side = IMAGE_SIZES[self.split.dataset.task]
            fields = (
                _Fields(TrainOptions(**QUICK), "quick_") if is_quick else _Fields(TrainOptions(imgsz=side), "full_")
            )
            hint = (
                "NAME.pt is pretrained, and NAME.yaml trains from scratch. Type any YOLO name, or a checkpoint's path."
            )
            values = fields.select("Model", "model", _MODELS, accept_new_options=True, help=hint)
            values |= fields.number("Epochs", "epochs", 1, 10_000, width=130)
            values |= fields.number("Image size", "imgsz", 32, 4096, step=32, width=130)
        ui.terms("CDRO")
        ui.text(
            "A group is a set of related images, such as those of one site. "
            + "“Equal groups” samples all groups equally often. " * has_method
            + "An epoch is one pass over the training images.",
            quiet=True,
        )
        with st.expander("More settings"):
            values |= _more_settings(fields)
        values |= {} if method == "CDRO" else {"eta": 0.0, "equal": method == "Equal groups"}
        options = fields.start.but(**values, seed=self.settings.seed)
        if notices := notices_about(options):
            remedies.show(notices)
        return options


@dataclass(frozen=True)
class _Fields:
    """Each preset keeps its own values in the address."""

    start: TrainOptions
    prefix: str

    def number(self, label: str, name: str, lowest: float, highest: float, **style: Any) -> dict[str, Any]:
        return {name: address.number(label, self.prefix + name, getattr(self.start, name), lowest, highest, **style)}

    def select(self, label: str, name: str, options: Sequence[str], **style: Any) -> dict[str, Any]:
        options = list(dict.fromkeys([getattr(self.start, name), *options]))
        return {name: address.select(label, self.prefix + name, options, **style)}


def _more_settings(fields: _Fields) -> dict[str, Any]:
    with st.container(horizontal=True):
        hint = "auto is the dataset's groups if it has any, and else domains. Or type the path of a saved slice."
        values = fields.select(
            "Groups to sample by", "reweight", ["groups", "domains", "folds"], accept_new_options=True, help=hint
        )
        hint = "Measured: how badly the model does on a group's training images. Proxy: how unlike the rest they look."
        values |= fields.select("Difficulty", "difficulty", ["proxy"], help=hint)
        hint = (
            "Scaled leaves equal groups alone, and samples a hard one far more often. The paper's has a fixed strength."
        )
        if address.select("Step", "step", ["Scaled", "The paper's"], help=hint) != "Scaled":
            values["eta"] = address.number("Strength η", fields.prefix + "eta", 1.0, 0.1, 100.0, step=0.5)
        hint = "Training is cut into this many stretches. After each, CDRO judges the groups again."
        values |= fields.number("Phases", "phases", 1, 1000, help=hint)
        hint = "After this many passes without a better score, training winds down early. With 0 it never does."
        values |= fields.number("Patience", "patience", 0, 10_000, help=hint)
        values |= fields.number("Batch", "batch", 2, 4096, help="How many images the model sees at once.")
    ui.terms("domain", "scene")
    return values


def _name(default: str, taken: Collection[str]) -> str:
    """What the user typed, or else a default that no other has."""
    names = (default[: MAX_NAME - 6] + f" ({number})" * (number > 1) for number in count(1))
    default = next(name for name in names if name not in taken)
    typed = st.text_input("Name", placeholder=default, max_chars=MAX_NAME, key=f"name-{len(taken)}")
    return typed.strip() or default


def _start_button(label: str) -> bool:
    return st.button(label, type="primary", icon=":material/play_arrow:")


def _new_folder(kind: str) -> Path:
    return runs_folder() / f"{time.strftime('%Y-%m-%d_%H.%M.%S')}_{kind.split()[0]}"
