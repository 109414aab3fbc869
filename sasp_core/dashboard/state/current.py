"""The current split. The address holds its recipe: where it starts from, and whether it is extended and mended."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import streamlit as st

from sasp_core.api import extend
from sasp_core.audits.advice import ladder_of
from sasp_core.audits.findings import Audit
from sasp_core.audits.inquiry import audit_existing
from sasp_core.audits.ladder import Ladder
from sasp_core.dashboard.state import jobs, remedies
from sasp_core.dashboard.state.address import OF_TUNE, RULES, typed_path
from sasp_core.dashboard.state.navigation import ways_back
from sasp_core.dashboard.state.workspace import Workspace, file_stamp
from sasp_core.dashboard.widgets import ui
from sasp_core.links.inputs import Source
from sasp_core.links.verdicts import snapshot
from sasp_core.notices import RefusedError
from sasp_core.paths import user_path
from sasp_core.progress import Progress
from sasp_core.settings import ReadOptions, Settings
from sasp_core.splits.existing import Existing, find_existing, own_split
from sasp_core.splits.make.splitter import Splitter
from sasp_core.splits.revise.adopting import adopted
from sasp_core.splits.revise.repair import repair_existing
from sasp_core.splits.revise.revision import Revision
from sasp_core.splits.store.manifest import Split
from sasp_core.splits.store.opening import split_folder


@dataclass(frozen=True, eq=False)
class Made:
    existing: Existing
    revision: Revision | None = None  # the last change in the recipe


class Current:
    """A page ends at the first of these that is not ready."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.source = workspace, st.query_params.get("use", "tuned")
        self.is_extended = self.source == "file" and "extend" in st.query_params
        self.mend = st.query_params.get("mend")  # "test" lets test images move too

    @property
    def file(self) -> Path:
        return split_folder(user_path(typed_path("split")))

    @property
    def is_tuned(self) -> bool:
        return self.source == "tuned" and not self.mend

    @property
    def name(self) -> str:
        if self.source == "tuned":
            tau = self.workspace.tau
            name = f"Tuned, τ {'auto' if tau is None else f'{tau:.3f}'}"
        else:
            name = "The dataset's own" if self.source == "own" else self.file.name
        return name + ", extended" * self.is_extended + ", mended" * bool(self.mend)

    @property
    def title(self) -> str:
        """Its name for keeping, when "auto" will say nothing."""
        return f"Tuned, τ {self.split.tau:.3f}" if self.is_tuned else self.name

    @property
    def compares_pixels(self) -> bool:
        """An audit uses all the evidence, whatever the folds were made with, unless it is told otherwise."""
        return st.query_params.get("audit_overlap") != "False"

    @cached_property
    def evidence(self) -> Workspace:
        return self.workspace.but(overlap=self.compares_pixels)

    @cached_property
    def _key(self) -> Hashable:
        start: Hashable = None
        if self.source == "tuned":
            splitter_or_ways_out(self.workspace)
            start = self.workspace.split_key
        elif self.source == "file":
            start = self.file, file_stamp(self.file), self.is_extended
        return self.evidence.analysis_key, self.source, start

    @cached_property
    def _unmended(self) -> Made:
        key, analysis, settings = self._key, self.evidence.analysis, self.evidence.settings
        if self.source == "tuned":
            split = self.workspace.split
            return Made(Existing.of(analysis, split, f"the folds tuned to τ = {split.tau:.3f}"))
        if self.source == "own":
            own = Existing(analysis, own_split(analysis.dataset), settings)
            return jobs.result(jobs.start("opening", key, lambda _: Made(own)))
        # A split of ours knows how its dataset was read.
        dataset: Source = self.workspace.path if settings.read_options == ReadOptions() else self.workspace.dataset
        options = Settings.among({name: value for name, value in settings.as_text().items() if name not in OF_TUNE})
        file, is_extended = self.file, self.is_extended

        def open_file(progress: Progress) -> Made:
            revision = extend(file, dataset, progress=progress) if is_extended else None
            found = find_existing(dataset, revision.split if revision else file, options, progress)
            if revision:
                found = replace(found, given=replace(found.given, name=f"the split in {file.name}, extended"))
            return Made(found.analysed(progress), revision)

        return jobs.result(jobs.start("opening", key, open_file))

    def mending_job(self, mend: str) -> jobs.Job[Made]:
        start, allow_uneven = self._unmended.existing, self.workspace.settings.allow_uneven
        existing = replace(start, settings=start.settings.but(allow_uneven=allow_uneven))

        def work(progress: Progress) -> Made:
            revision = repair_existing(existing, move_test=mend == "test", progress=progress)
            return Made(Existing.of(existing.analysis, revision.split, f"{existing.given.name}, repaired"), revision)

        return jobs.start("repair", (self._key, mend, allow_uneven), work)

    @cached_property
    def made(self) -> Made:
        return jobs.result(self.mending_job(self.mend)) if self.mend else self._unmended

    @cached_property
    def key(self) -> Hashable:
        return self._key, self.mend, self.mend and self.workspace.settings.allow_uneven

    @cached_property
    def split(self) -> Split:
        if self.is_tuned:  # which needs none of an audit's evidence
            splitter_or_ways_out(self.workspace)
            return self.workspace.split
        existing = self.made.existing
        return jobs.result(jobs.start("adopting", self.key, lambda progress: adopted(existing, progress)))

    @cached_property
    def audit_job(self) -> jobs.Job[Audit]:
        existing = self.made.existing
        return jobs.start("audit", self.key, lambda progress: audit_existing(existing, progress=progress))

    @cached_property
    def ladder_job(self) -> jobs.Job[Ladder | str]:
        audit = jobs.result(self.audit_job)
        return jobs.start("ladder", self.key, lambda progress: ladder_of(audit, progress))

    def command(self, out: str) -> list[object] | None:
        """The words that write this very split to `out`, if one command can."""
        split, settings = self.split, self.split.settings
        if self.is_extended and not self.mend:
            return ["sasp", "extend", self.file, "--dataset", split.dataset.root, "--out", out]
        if not self.is_tuned and not (self.mend and self.source == "own"):
            return None
        analysis = self.workspace.analysis if self.is_tuned else self.made.existing.analysis
        if analysis.judged.verdicts and not settings.verdicts:
            settings = settings.but(verdicts=snapshot(analysis.judged.verdicts))
        if self.is_tuned:
            return ["sasp", "split", split.dataset.root, "--out", out, *settings.flags()]
        options = Settings.among({name: value for name, value in settings.as_text().items() if name not in OF_TUNE})
        return [
            "sasp",
            "repair",
            split.dataset.root,
            "--out",
            out,
            *options.flags(),
            *["--move-test"] * (self.mend == "test"),
        ]


def splitter_or_ways_out(workspace: Workspace) -> Splitter:
    job = workspace.splitter_job
    if not jobs.ended(job):
        st.stop()
    if not isinstance(job.error, RefusedError):
        return jobs.result(job)
    ui.note(remedies.worded(job.error.notice, has_buttons=True), "error", headline="These folds cannot be made")
    remedies.offer([job.error.notice], workspace.settings)
    if st.query_params.keys() & set(RULES):
        ways_back()
    st.stop()
