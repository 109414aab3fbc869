"""A dataset under some settings, and what follows from them. A page ends at the first thing not ready."""

import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import streamlit as st

from sasp_core.audits.first_proof import first_proof
from sasp_core.audits.ladder import Ladder, climb, ladder_settings
from sasp_core.dashboard.state import jobs
from sasp_core.dashboard.state.address import choices, put_in_force, sound_settings
from sasp_core.dashboard.state.jobs import Job
from sasp_core.dashboard.widgets import ui
from sasp_core.dataset.files import members
from sasp_core.dataset.files.walking import list_files
from sasp_core.dataset.model import Dataset
from sasp_core.dataset.reader import is_label_file
from sasp_core.dataset.structure.groups import Groups, read_groups
from sasp_core.dataset.structure.holders import Holders, read_holders
from sasp_core.demo.survey import demo_folder, write_demo
from sasp_core.errors import SaspError
from sasp_core.features.extract import extract
from sasp_core.links.analysis import Analysis
from sasp_core.links.inputs import analyse, as_dataset
from sasp_core.links.verdicts import read_verdicts, store_path
from sasp_core.paths import user_path
from sasp_core.progress import Progress
from sasp_core.rows import Subset
from sasp_core.search.vectors.similarity import LOWEST_TAU
from sasp_core.settings import GroupSource
from sasp_core.splits.existing import own_split
from sasp_core.splits.make.splitter import Splitter
from sasp_core.splits.store.manifest import Draft, Split

_QUICK_LISTING = 0.25
_EMBEDDED_FIRST = 500  # images; the proof for fewer is hardly worth not waiting for
_PROOF_FROM_CACHE = 1.0  # seconds
_listings: dict[Path, tuple[str, float, float]] = {}  # a stamp, when it was taken, and the seconds that took


def folder_stamp(root: Path) -> str:
    """Changes with any file in the folder. A large folder is listed in the background, now and then."""
    if not root.is_dir():
        return members.stamp(root)

    def refresh() -> None:
        start = time.monotonic()
        _listings[root] = (list_files(root).stamp, time.monotonic(), time.monotonic() - start)

    stamp, taken, cost = _listings.get(root, ("", 0, 0))
    if cost < _QUICK_LISTING:
        refresh()
    elif time.monotonic() > taken + 20 * cost:
        _listings[root] = (stamp, time.monotonic(), cost)
        threading.Thread(target=refresh, daemon=True).start()
    return _listings[root][0]


def file_stamp(path: str | Path | None) -> tuple[Any, ...]:
    """Changes with the file, or with the files directly in the folder."""
    files = []
    with suppress(SaspError):  # whatever reads the path reports it
        files = [place := user_path(path), *sorted(place.glob("*"))] if path else []
    return tuple((str(file), file.stat().st_mtime_ns, file.stat().st_size) for file in files if file.exists())


class Workspace:
    def __init__(self, path: str, values: Mapping[str, str] | None = None) -> None:
        """By default, under the settings that are in force."""
        self.path = user_path(path)
        self.settings, self.faults = sound_settings(choices().address if values is None else values)

    def show_faults(self) -> None:
        """Of settings in the address. The others apply."""
        for name, reason in self.faults.items():
            with st.container(horizontal=True, vertical_alignment="center"):
                ui.note(f"{reason} It is left out, and the other settings apply.", "error", is_small=True)
                st.button("Remove it", key=f"fault-{name}", on_click=put_in_force, kwargs={name: None})

    def but(self, **changes: object) -> "Workspace":
        """The same dataset under other settings."""
        other = Workspace(str(self.path))
        other.settings = self.settings.but(**changes)
        return other

    @property
    def is_demo(self) -> bool:
        return self.path == demo_folder().resolve()

    @cached_property
    def dataset_job(self) -> Job[Dataset]:
        if self.is_demo and not self.path.exists():
            painting = jobs.start("demo", self.path, _paint_demo)
            jobs.result(painting)
            painting.forget()
        folder = self.path.parent if is_label_file(self.path) else self.path
        key = (self.path, self.settings.read_options, folder_stamp(folder))
        return jobs.start("dataset", key, lambda progress: as_dataset(self.path, self.settings, progress))

    @cached_property
    def dataset(self) -> Dataset:
        dataset = jobs.result(self.dataset_job)
        self.settings = self.settings.but(**asdict(dataset.options))
        return dataset

    @cached_property
    def groups(self) -> Groups:
        return read_groups(self.dataset, self.settings.group_source)

    @cached_property
    def evidence_job(self) -> Job[Analysis]:
        """The slow part, which depends on neither groups nor verdicts."""
        dataset = self.dataset
        settings = self.settings.but(**GroupSource().settings)
        key = (self.dataset_job.key, settings.feature_options, settings.search, file_stamp(settings.embeddings))

        def gather(progress: Progress) -> Analysis:
            if settings.overlap and dataset.has_own_split:
                verdicts = read_verdicts(settings.verdicts)
                jobs.show_early(first_proof(dataset, own_split(dataset).partition, verdicts, progress))
            if settings.overlap and len(dataset) >= _EMBEDDED_FIRST:
                extract(dataset, replace(settings.feature_options, overlap=False), progress)
                jobs.pass_milestone()
            return analyse(dataset, settings, progress, {})

        return jobs.start("evidence", key, gather)

    @cached_property
    def is_proof_pending(self) -> bool:
        """Are the images embedded, while their pixels are still being compared?"""
        if not (since := (job := self.evidence_job).milestone):
            return False
        job.thread.join(max(0, since + _PROOF_FROM_CACHE - time.monotonic()))
        return job.is_running

    @property
    def holders(self) -> Holders:
        dataset = self.dataset
        return jobs.result(jobs.start("holders", self.dataset_job.key, lambda _: read_holders(dataset)))

    @cached_property
    def frames_to_cut(self) -> Subset:
        return self.holders.to_cut(self.dataset.is_test, self.settings.fold_count)

    @cached_property
    def analysis_key(self) -> tuple[Any, ...]:
        settings = self.settings
        return (
            self.evidence_job.key,
            settings.group_source,
            settings.hints,
            int(self.frames_to_cut.sum()),
            file_stamp(settings.groups),
            file_stamp(settings.verdicts or store_path()),
        )

    @cached_property
    def analysis(self) -> Analysis:
        evidence, settings = jobs.result(self.evidence_job), self.settings

        def judge(progress: Progress) -> Analysis:
            groups = read_groups(evidence.dataset, settings.group_source)
            found = Analysis.of(
                evidence.features,
                evidence.similarity,
                groups,
                read_verdicts(settings.verdicts),
                progress,
                uses_hints=settings.hints,
                folds=settings.fold_count,
            )
            return replace(
                found, settings=evidence.settings.but(**settings.group_source.settings, hints=settings.hints)
            )

        return jobs.result(jobs.start("analysis", self.analysis_key, judge))

    @cached_property
    def splitter_job(self) -> Job[Splitter]:
        """One serves every τ of the slider."""
        analysis, tau = self.analysis, self.settings.tau
        settings = self.settings if tau != "auto" and tau < LOWEST_TAU else self.settings.but(tau="auto")
        pins = None if (settings.pin or "").startswith("{") else file_stamp(settings.pin)

        def prepare(progress: Progress) -> Splitter:
            splitter = Splitter(analysis, settings, progress)
            progress("Choosing τ", 0, 1)
            splitter.plan_at(None)
            return splitter

        return jobs.start("splitter", (self.analysis_key, settings, pins), prepare)

    @cached_property
    def ladder_job(self) -> Job[Ladder | str]:
        """At the automatic τ, so that the slider leaves it alone."""
        analysis, splitter = self.analysis, jobs.result(self.splitter_job)
        settings = ladder_settings(self.settings.but(tau="auto"))

        def work(progress: Progress) -> Ladder | str:
            scenes = splitter.with_strictness("scenes")
            return climb(scenes if scenes.settings == settings else Splitter(analysis, settings, progress), progress)

        return jobs.start("ladder", (self.analysis_key, settings), work)

    @property
    def tau(self) -> float | None:
        return None if self.settings.tau == "auto" else self.settings.tau

    @cached_property
    def draft(self) -> Draft:
        return jobs.result(self.splitter_job).draft(self.tau)

    @cached_property
    def split_job(self) -> Job[Split]:
        splitter, tau = jobs.result(self.splitter_job), self.tau
        return jobs.start("split", self.split_key, lambda progress: splitter.at(tau, progress))

    @property
    def split(self) -> Split:
        return jobs.result(self.split_job)

    @property
    def split_key(self) -> tuple[Any, ...]:
        return self.splitter_job.key, self.tau


def _paint_demo(progress: Progress) -> Path:
    progress("Painting the demo", 0, 1)
    return write_demo(demo_folder())
