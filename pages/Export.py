"""Leave with the folds that are on screen."""

from pathlib import Path

import streamlit as st

from sasp_core.api import extend
from sasp_core.dashboard import jobs, remedies, ui
from sasp_core.dashboard.page import errors_shown, lead_to, open_page
from sasp_core.dashboard.split_settings import splitter_or_ways_out
from sasp_core.dashboard.workspace import file_stamp
from sasp_core.export.formats import formats_for
from sasp_core.export.writer import export_split
from sasp_core.words import shell_command

with open_page("Export", "How do I take these folds with me?") as workspace:
    splitter_or_ways_out(workspace)
    split, name = workspace.split, workspace.dataset.root.name
    sizes = split.partition.size_of_fold
    ui.stats(
        [
            ("τ", f"{split.tau:.3f}", "automatic" if workspace.tau is None else "set on Tune"),
            ("Images per fold", " / ".join(f"{size:,}" for size in sizes.values()), " / ".join(sizes)),
            ("Imbalance", f"{split.imbalance:.1%}", f"at best {split.record.imbalance_floor:.1%}"),
            (
                "Dropped",
                f"{sum(split.record.dropped.values()):,}",
                ", ".join(split.record.dropped) or "every image has a fold",
            ),
        ]
    )
    remedies.show(split.notices)

    left, right = st.columns(2, border=True)
    with left:
        ui.heading("The manifest")
        ui.text(
            "folds.csv gives each image's fold. split.json records how it was made. Keep the two in one folder.",
            quiet=True,
        )
        with st.container(horizontal=True):
            ui.download("folds.csv", "folds.csv", lambda: split.files()["folds.csv"], primary=True)
            ui.download("split.json", "split.json", lambda: split.files()["split.json"])
        with st.container(horizontal=True, vertical_alignment="bottom"):
            split_out = st.text_input("Or save both in a folder", str(Path.cwd() / f"{name}-split"))
            is_saved = st.button("Save")
        if is_saved:
            with errors_shown():
                ui.note(f"Wrote {split.write(split_out)}", "good")
    with right:
        ui.heading("Datasets, ready to train on")
        with st.container(horizontal=True, vertical_alignment="center"):
            formats = formats_for(split.dataset)
            kind = st.segmented_control(
                "Format",
                list(formats),
                default=next(iter(formats)),
                required=True,
                format_func=formats.__getitem__,
                label_visibility="collapsed",
            )
            copy = st.toggle("Copy images, not link them")
            overwrite = st.toggle("Replace an earlier export")
        with st.container(horizontal=True, vertical_alignment="bottom"):
            data_out = st.text_input("Folder", str(Path.cwd() / f"{name}-{kind}"))
            is_written = st.button("Write", type="primary")
        key = (workspace.split_key, kind, data_out)
        if is_written:
            if (earlier := jobs.find("export", key)) and not earlier.is_running:
                earlier.forget()
            jobs.start(
                "export",
                key,
                lambda progress: export_split(split, kind, data_out, copy=copy, overwrite=overwrite, progress=progress),
            )
        if (job := jobs.find("export", key)) and jobs.finished(job):
            ui.note(
                " ".join(
                    [
                        f"Wrote {len(job.result.folders)} ready-to-train datasets in {data_out}.",
                        *map(remedies.worded, job.result.notices),
                    ]
                ),
                "good",
            )

    ui.heading("The same from a terminal", "These commands repeat exactly what is on screen.")
    export_words = ["sasp", "export", split_out, "--format", kind, "--out", data_out]
    export_command = shell_command([*export_words, "--copy"] if copy else export_words)
    st.code(f"{split.command(split_out)}\n{export_command}", "bash", wrap_lines=True)
    lead_to("Train", "Next: train on these folds")

    with st.expander("Or add this dataset's new images to an earlier split"):
        if earlier_split := st.text_input("The earlier split's folder").strip("\"' "):
            dataset = workspace.dataset
            key_of_both = (workspace.analysis_key, earlier_split, file_stamp(earlier_split))
            extended = jobs.result(
                jobs.start("extend", key_of_both, lambda progress: extend(earlier_split, dataset, progress=progress))
            )
            remedies.show(extended.split.notices)
            ui.table([{"Fold": new, "New images": count} for _, new, count in extended.cost])
            extended_out = st.text_input("Folder for the extended split", f"{Path(earlier_split)}-extended")
            if st.button("Save the extended split"):
                ui.note(f"Wrote {extended.split.write(extended_out)}", "good")
