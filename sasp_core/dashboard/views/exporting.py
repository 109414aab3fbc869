"""The parts of the Export page. What they say of a folder is read from that folder."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import streamlit as st

from sasp_core.codes import Code, Level
from sasp_core.dashboard.state import address, jobs, remedies
from sasp_core.dashboard.state.choices import Choices
from sasp_core.dashboard.state.current import Current
from sasp_core.dashboard.state.navigation import errors_shown, go_to, lead_to
from sasp_core.dashboard.views.chooser import described
from sasp_core.dashboard.views.status import is_blind, show_status, tone_of
from sasp_core.dashboard.widgets import ui
from sasp_core.dashboard.widgets.markup import Stat
from sasp_core.errors import SaspError
from sasp_core.export.formats import formats_for
from sasp_core.export.ownership import EXPORT
from sasp_core.export.writer import export_split
from sasp_core.notices import Notice
from sasp_core.paths import user_path
from sasp_core.splits.status import Status, at_level, faults, status_of
from sasp_core.splits.store.manifest import Split
from sasp_core.storage.files import read_stored
from sasp_core.storage.ledger import read_record
from sasp_core.words import few, shell_command

_MOST_CHECKED = 20_000


@dataclass(frozen=True)
class _OnDisk:
    """What is needed of export.json."""

    format: str
    split: str = ""
    options: dict[str, bool] = field(default_factory=dict)


def offer_extending(current: Current, stale: Sequence[Notice]) -> None:
    if any(notice.code is Code.DATASET_CHANGED for notice in stale) and not current.repair:
        st.button("Bring it up to date", on_click=address.change, kwargs={"extend": 1}, type="primary")


def require_fresh(current: Current) -> None:
    """A saved split that was edited, or no longer fits its dataset, is neither exported nor trained on."""
    for notice in () if current.is_tuned or current.repair else current.made.existing.given.notices:
        if notice.code is Code.FOLDS_EDITED:
            ui.note(remedies.worded(notice), "warning", headline="This split was edited")
            st.stop()
        if notice.code is Code.DATASET_CHANGED:
            ui.note(notice.statement, "warning", headline="This split is stale")
            offer_extending(current, [notice])
            st.stop()


def show_verdict(current: Current) -> bool:
    """On the current split. Returns whether it leaks, or is likely to."""
    findings = current.findings
    if (status := status_of(findings)) not in (Status.LEAKS, Status.LIKELY):
        show_status(findings, current.name)
        if is_blind(findings):
            _lead_to_audit("Compare them in an audit", audit_overlap=None)
        return False
    audit = jobs.result(current.audit_job)
    headline = audit.verdict[0] if len(audit.leaked_rows) else faults(findings)[0].statement
    with st.container(horizontal=True, vertical_alignment="center"):
        ui.note(f"{headline} A score on this split may be too high.", tone_of(findings), above=current.name)
        _lead_to_audit("See the proof, or repair it" if status is Status.LEAKS else "See the pairs")
        if current.is_tuned and current.split.settings.method == "sasp":
            lead_to("Tune", "Change these folds")
        elif st.button("Use SASP's folds"):
            address.choose(lambda now: now.edit(method=None).adopt())
            st.rerun()
    return True


def _lead_to_audit(label: str, **view: None) -> None:
    """Of the current split, and not against another dataset."""
    if not address.choices().address.keys() & {"against", *view}:
        lead_to("Audit", label)
    elif st.button(label, type="primary", icon=":material/search:"):
        go_to("Audit", against=None, **view)


def about_draft(current: Current) -> None:
    """So that nobody leaves with the current split while thinking of their edits."""
    if edits := "; ".join(label for label, _ in described(current.choices.edits)):
        with st.container(horizontal=True, vertical_alignment="center"):
            ui.note(f"Your draft on Tune ({edits}) is not in use. This page is about “{current.name}”.", "warning")
            st.button("Use the draft", on_click=address.choose, args=(Choices.adopt,))


def about_revision(current: Current) -> None:
    if not current.is_tuned and (revision := current.made.revision):
        moves = ", ".join(f"{count:,} {old} → {new}" for old, new, count in revision.cost) or "no image changes fold"
        ui.note(f"{'Repaired' if current.repair else 'Extended'}: {moves}.", is_small=True)


def headlines(current: Current) -> list[Stat]:
    split, sizes = current.split, current.split.partition.size_of_fold
    dropped = split.record.dropped
    tau = "as recommended" if split.settings.tau == "auto" else "set on Tune"
    return [
        ("τ", f"{split.tau:.3f}", tau)
        if split.tau < 1 or (current.is_tuned and split.settings.method != "random")
        else ("τ", "None", "similarity is not used"),
        ("Images per fold", " / ".join(f"{size:,}" for size in sizes.values()), " / ".join(sizes)),
        ("Imbalance", f"{split.imbalance:.1%}", f"the least possible is {split.record.imbalance_floor:.1%}"),
        ("Dropped", f"{sum(dropped.values()):,}", ", ".join(dropped) or "every image has a fold"),
    ]


def _rules(document: bytes) -> list[object]:
    """What binds a split later. Where its verdicts were read, and what it was made from, do not."""
    stored = json.loads(document)
    return [stored["settings"] | {"verdicts": None}, stored["tau"], stored["verdicts"], stored["label_checksums"]]


def _holds(folder: str, split: Split) -> bool | None:
    """None if the folder holds no split."""
    with suppress(SaspError, OSError, ValueError, LookupError, TypeError):
        files, place = split.files(user_path(folder)), user_path(folder)
        is_alike = _rules((place / "split.json").read_bytes()) == _rules(files["split.json"])
        return is_alike and (place / "folds.csv").read_bytes() == files["folds.csv"]
    return None


def manifest(current: Current) -> str:
    """Returns the folder."""
    split = current.split
    ui.heading("The split, as a list")
    ui.text("folds.csv gives each image's fold. split.json records how it was made. Keep the two together.", quiet=True)
    downloads = st.container(horizontal=True)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        out = address.text(
            "Or save both in a folder", "split_out", str(Path.cwd() / f"{split.dataset.root.name}-split")
        )
        is_other = _holds(out, split) is False
        is_saved = st.button("Replace" if is_other else "Save", key=f"save-{is_other}")
    with downloads:
        ui.download("folds.csv", "folds.csv", lambda: split.files()["folds.csv"], primary=True)
        ui.download("split.json", "split.json", lambda: split.files(user_path(out))["split.json"])
    if is_saved:
        with errors_shown():
            split.write(out, overwrite=is_other or bool(_holds(out, split)))
            if current.source == "file" and user_path(out) == current.file:
                address.change(extend=None, mend=None)  # the saved split is the changed one now
            st.rerun()
    if (holds := _holds(out, split)) is not None:
        ui.note(f"{out} holds {'this' if holds else 'another'} split.", "good" if holds else "warning", is_small=True)
    return out


def _on_disk(folder: str) -> _OnDisk | None:
    with suppress(SaspError, OSError):
        return read_stored(user_path(folder) / "export.json", _OnDisk)
    return None


def _lost_from(folder: str) -> list[str]:
    """The files and folders of an export that have gone, by their topmost names. A large export is sampled."""
    place = user_path(folder)
    names = sorted(read_record(place, EXPORT))
    lost = (name for name in names[:: 1 + len(names) // _MOST_CHECKED] if not os.path.lexists(place / name))
    return list(dict.fromkeys(name if (place / (top := name.split("/")[0])).exists() else top for name in lost))


def datasets(split: Split) -> list[object]:
    """Returns the options of the command that writes the same."""
    ui.heading("Or as datasets, ready to train on")
    formats = formats_for(split.dataset)
    with st.container(horizontal=True, vertical_alignment="center"):
        format = address.choice("Format", "export_format", list(formats), format_func=formats.get)
        copy = address.toggle("Copy images, not link them", "copy")
        one_per_source = address.toggle("Validate on one of each set of augmented copies", "one_per_source")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        out = address.text("Folder", "export_out", str(Path.cwd() / f"{split.dataset.root.name}-{format}"))
        found, wanted = _on_disk(out), _OnDisk(format, split.digest, {"copy": copy, "one_per_source": one_per_source})
        is_written = st.button("Replace" if found else "Write", type="primary", key=f"write-{bool(found)}")
    key, overwrite = (out, repr(wanted)), found is not None
    if is_written:
        if (earlier := jobs.find("export", key)) and not earlier.is_running:
            earlier.forget()
        options = {"copy": copy, "one_per_source": one_per_source, "overwrite": overwrite}
        jobs.start("export", key, lambda progress: export_split(split, format, out, **options, progress=progress))
        st.rerun()
    job = jobs.find("export", key)
    is_done = not job or jobs.finished(job)
    if is_done and _on_disk(out) != found:
        st.rerun()
    if is_done and found and (lost := _lost_from(out)):
        ui.note(f"{out} holds an export that has lost {few(lost, 3)}. Replace it.", "warning", is_small=True)
    elif is_done and found == wanted:
        count, notices = len(split.partition.rounds()), at_level(job.result.notices if job else [], Level.NOTE)
        words = f"{out} holds this split as {count} ready-to-train dataset{'s' * (count > 1)}."
        ui.note(" ".join([words, *map(remedies.worded, notices)]), "good", is_small=True)
        remedies.show([one for one in (job.result.notices if job else []) if one.code is Code.COPIES_DISAGREE])
    elif is_done and found:
        what = "this split, in another form" if found.split == split.digest else "an export of another split"
        ui.note(f"{out} holds {what}.", "warning", is_small=True)
    switches = {"--copy": copy, "--one-per-source": one_per_source, "--overwrite": overwrite}
    return ["--format", format, "--out", out, *(flag for flag, is_on in switches.items() if is_on)]


def commands(current: Current, out: str, export_options: list[object]) -> None:
    holds, making = _holds(out, current.split), current.command(out)
    is_on_disk = (
        current.source == "file" and not (current.repair or current.is_extended) and current.made.existing.given.ours
    )
    lines = [["sasp", "export", current.file if is_on_disk else out, *export_options]]
    if making:
        lines.insert(0, [*making, *["--overwrite"] * (holds is not None)])
    elif not (holds or is_on_disk):
        ui.heading("The same from a terminal", "Save the list above, and the command appears here.")
        return
    replaces = " They replace what those folders hold." * any("--overwrite" in words for words in lines)
    ui.heading("The same from a terminal", f"These commands repeat exactly what is on screen.{replaces}")
    st.code("\n".join(map(shell_command, lines)), "bash", wrap_lines=True)
