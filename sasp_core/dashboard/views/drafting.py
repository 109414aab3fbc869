"""The parts of the Tune page that do not follow the slider: adopting the draft, and the evidence behind it."""

from collections.abc import Sequence

import streamlit as st

from sasp_core.audits.tuning import Tuner
from sasp_core.dashboard.state.address import choose, tabs
from sasp_core.dashboard.state.choices import Choices
from sasp_core.dashboard.state.current import Current
from sasp_core.dashboard.state.navigation import lead_to, what_next
from sasp_core.dashboard.views.atlas import show_images
from sasp_core.dashboard.views.chooser import described
from sasp_core.dashboard.views.status import tone_of
from sasp_core.dashboard.widgets import markup, ui
from sasp_core.dashboard.widgets.pairs import show_pairs
from sasp_core.notices import Notice
from sasp_core.reports.charts import splits
from sasp_core.splits.balance import purity
from sasp_core.splits.status import TITLES, Status, status_of
from sasp_core.splits.store.manifest import Draft


class Banner:
    """Whether the folds on this page are the current split, and the one button that makes them so."""

    def show(self, current: Current) -> None:
        edits = "; ".join(label for label, _ in described(current.choices.edits))
        self._what = f"The folds below are a draft{f' ({edits})' * bool(edits)}."
        self._meanwhile = f" The current split is still “{current.name}”."
        if is_current := current.choices.is_draft_current:
            self._what, self._meanwhile = "The folds below are the current split.", ""
        words = self._what + (self._meanwhile or " A change here starts a draft.")
        with st.container(horizontal=True, vertical_alignment="center", key="adopting"):
            self._place = st.empty()
            self._place.html(markup.note(words, is_small=True))
            if is_current:
                lead_to("Export", "Next: export")
                return
            if edits:
                st.button("Undo my changes", on_click=choose, args=(Choices.discard,), type="tertiary")
            st.button("Use these folds", on_click=choose, args=(Choices.adopt,), type="primary")

    def judge(self, findings: Sequence[Notice]) -> None:
        """Once the folds are verified."""
        if (status := status_of(findings)) is not Status.NONE_FOUND:
            words = f"{self._what} {TITLES[status]}: the cause is under the charts.{self._meanwhile}"
            self._place.html(markup.note(words, tone_of(findings), is_small=True))


def last_words(current: Current, findings: Sequence[Notice]) -> None:
    if status_of(findings) in (Status.LEAKS, Status.LIKELY):
        what_next("A score on these folds may be too high. Read why under the charts, and change the settings above.")
    elif current.choices.is_draft_current:
        what_next("Take these folds to your own training code, or train on them here.", "Export", "Export them")
    else:
        what_next(f"Press “Use these folds” at the top. Until then, the other pages are about “{current.name}”.")


def evidence(tuner: Tuner, split: Draft) -> None:
    views = {"Pairs near τ": _near, "Inside a cluster": _inside, "Domains against your columns": _domains}
    for tab, view in zip(tabs("tune_tab", list(views)), views.values(), strict=True):
        if tab.open:
            with tab:
                view(tuner, split)


def _near(tuner: Tuner, split: Draft) -> None:
    ui.text(
        "Lower τ if the pairs on the right show one thing twice. Same and Different overrule τ for a pair.", quiet=True
    )
    titles = (("Just above τ", "kept together"), ("Just below τ", "free to be parted"))
    for column, title, pairs in zip(st.columns(2), titles, tuner.pairs_around(split.tau, 3), strict=True):
        with column:
            ui.heading(title[0], title[1] if pairs else "no such pair")
            show_pairs(tuner.analysis, pairs, title[0], columns=1)


def _inside(tuner: Tuner, split: Draft) -> None:
    sizes = tuner.largest_clusters(split)
    label = {cluster: f"Cluster {cluster}: {size:,} images" for cluster, size in sizes.items()}
    cluster = st.selectbox(
        "One of the largest, or type any cluster's number",
        list(sizes),
        format_func=lambda one: label.get(one, str(one)),
        accept_new_options=True,
        width=360,
    )
    if not str(cluster).isdecimal() or not len(rows := split.rows_of_cluster(int(cluster))):
        ui.note(f"Clusters are numbered from 0 to {split.cluster_of_image.max()}.", "error")
        return
    show_images(tuner.analysis, split.partition, rows, "members")
    chain = tuner.chain(split, int(cluster))
    ui.heading("The chain that holds it together", "weakest link first" if chain else "a single image needs none")
    show_pairs(tuner.analysis, ui.paged(chain, 4, "chain"), "chain")


def _domains(tuner: Tuner, _: Draft) -> None:
    ui.terms("domain")
    if not (known := tuner.metadata):
        ui.note(
            "With groups, or a column such as a site, this shows how well the domains recover it. "
            "Add groups on the Dataset page."
        )
        return
    groups, domains = known[st.selectbox("Compare with", list(known), width=360)], tuner.analysis.domain_of_image
    figure = splits.domains_by_group(domains, groups.group_of_image, groups.names)
    pure = f"Purity {purity(domains, groups.group_of_image):.0%}"
    ui.chart(figure, "domains", pure, "The share of images that have their domain's commonest value.")
