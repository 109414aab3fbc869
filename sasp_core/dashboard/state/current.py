"""The current split. The choices hold its recipe: where it starts from, and whether it is extended and repaired."""

from collections.abc import Hashable, Sequence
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
from sasp_core.dashboard.state.address import choices, seen
from sasp_core.dashboard.state.choices import OF_TUNE, RULES
from sasp_core.dashboard.state.navigation import ways_back
from sasp_core.dashboard.state.workspace import Workspace, file_stamp
from sasp_core.dashboard.widgets import ui
from sasp_core.links.inputs import Source
from sasp_core.links.verdicts import snapshot
from sasp_core.notices import Notice, RefusedError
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

_MAKERS = {"sasp": "SASP's folds", "paper": "The paper's folds", "random": "Random folds"}


@dataclass(frozen=True, eq=False)
class Made:
    existing: Existing
    revision: Revision | None = None  # the last change in the recipe


class Current:
    """A page ends at the first of these that is not ready."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.choices = workspace, choices()
        self.source, self.is_extended = self.choices.source, self.choices.is_extended
        self.repair = tuple(self.choices.repair)

    @cached_property
    def draft(self) -> Workspace:
        """What Tune shows, which need not be current."""
        return Workspace(str(self.workspace.path), self.choices.draft)

    @property
    def recipe(self) -> Settings:
        """For whatever makes folds of its own: the settings in force, with the shape and rules that Tune shows."""
        drafted = self.draft.settings.as_text()
        of_tune = {name: drafted[name] for name in OF_TUNE if name in drafted}
        return Settings.among(_without_tune(self.workspace.settings).as_text() | of_tune)

    @property
    def file(self) -> Path:
        return split_folder(user_path(self.choices.address["split"].strip("\"' ")))

    @property
    def is_tuned(self) -> bool:
        return self.source == "tuned" and not self.repair

    @property
    def name(self) -> str:
        if self.source == "tuned":
            tau = self.workspace.tau
            name = _folds_name(self.workspace.settings, tau)
        else:
            name = "The dataset's own split" if self.source == "own" else self.file.name
        return name + ", extended" * self.is_extended + ", repaired" * bool(self.repair)

    @property
    def title(self) -> str:
        """Its name for keeping, when the recommended τ may be another."""
        return _folds_name(self.split.settings, self.split.tau) if self.is_tuned else self.name

    @property
    def compares_pixels(self) -> bool:
        """An audit uses all the evidence, whatever the folds were made with, unless it is told otherwise."""
        return self.choices.address.get("audit_overlap") != "False"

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
    def _unrepaired(self) -> Made:
        key, analysis, settings = self._key, self.evidence.analysis, self.evidence.settings
        if self.source == "tuned":
            split = self.workspace.split
            return Made(Existing.of(analysis, split, _folds_name(split.settings, split.tau)))
        if self.source == "own":
            own = Existing(analysis, own_split(analysis.dataset), settings)
            return jobs.result(jobs.start("opening", key, lambda _: Made(own)))
        # A split of ours knows how its dataset was read.
        dataset: Source = self.workspace.path if settings.read_options == ReadOptions() else self.workspace.dataset
        file, is_extended, options = self.file, self.is_extended, _without_tune(settings)

        def open_file(progress: Progress) -> Made:
            revision = extend(file, dataset, progress=progress) if is_extended else None
            found = find_existing(dataset, revision.split if revision else file, options, progress)
            if revision:
                found = replace(found, given=replace(found.given, name=f"the split in {file.name}, extended"))
            return Made(found.analysed(progress), revision)

        return jobs.result(jobs.start("opening", key, open_file))

    def repair_job(self, how: tuple[str, ...]) -> jobs.Job[Made]:
        start = self._unrepaired.existing
        existing = replace(start, settings=start.settings.but(allow_uneven="uneven" in how))

        def work(progress: Progress) -> Made:
            revision = repair_existing(existing, move_test="test" in how, progress=progress)
            return Made(Existing.of(existing.analysis, revision.split, f"{existing.given.name}, repaired"), revision)

        return jobs.start("repair", (self._key, how), work)

    @cached_property
    def made(self) -> Made:
        return jobs.result(self.repair_job(self.repair)) if self.repair else self._unrepaired

    @cached_property
    def key(self) -> Hashable:
        return self._key, self.repair

    @cached_property
    def split(self) -> Split:
        if self.is_tuned:  # which needs none of an audit's evidence
            splitter_or_ways_out(self.workspace)
            return self.workspace.split
        existing = self.made.existing
        return jobs.result(jobs.start("adopting", self.key, lambda progress: adopted(existing, progress)))

    @cached_property
    def findings(self) -> Sequence[Notice]:
        """What a saved split found when it was made is not enough: groups or verdicts may be known now."""
        if self.is_tuned or self.repair or not self.made.existing.given.ours:
            return self.split.record.findings
        return jobs.result(jobs.start("verifying", self.key, self.made.existing.verified)).findings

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
        if self.is_extended and not self.repair:
            return ["sasp", "extend", self.file, "--dataset", split.dataset.root, "--out", out]
        if not self.is_tuned and not (self.repair and self.source == "own"):
            return None
        analysis = self.workspace.analysis if self.is_tuned else self.made.existing.analysis
        if analysis.judged.verdicts and not settings.verdicts:
            settings = settings.but(verdicts=snapshot(analysis.judged.verdicts))
        if self.is_tuned:
            return ["sasp", "split", split.dataset.root, "--out", out, *settings.flags()]
        flags = _without_tune(settings).but(allow_uneven="uneven" in self.repair).flags()
        return ["sasp", "repair", split.dataset.root, "--out", out, *flags, *["--move-test"] * ("test" in self.repair)]


def _folds_name(settings: Settings, tau: float | None) -> str:
    return _MAKERS[settings.method] + ("" if tau is None else f" at τ {tau:.3f}")


def _without_tune(settings: Settings) -> Settings:
    return Settings.among({name: value for name, value in settings.as_text().items() if name not in OF_TUNE})


def splitter_or_ways_out(workspace: Workspace) -> Splitter:
    job = workspace.splitter_job
    if not jobs.ended(job):
        st.stop()
    if not isinstance(job.error, RefusedError):
        return jobs.result(job)
    ui.note(remedies.worded(job.error.notice, has_buttons=True), "error", headline="These folds cannot be made")
    remedies.offer([job.error.notice], workspace.settings)
    if seen().keys() & set(RULES):
        ways_back()
    st.stop()
