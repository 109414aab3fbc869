"""A paragraph about an audit, to paste into a paper. It says no more than the findings do."""

import re

from sasp_core.audits.findings import Audit
from sasp_core.codes import Code, Level
from sasp_core.links.edges import Strength
from sasp_core.notices import Notice
from sasp_core.reports.provenance import model_of, release
from sasp_core.splits.status import Status, at_level
from sasp_core.words import few

_CONCLUSIONS = {
    Status.LEAKS: "The split therefore leaks, and scores on its held-out images may be too high.",
    Status.LIKELY: "The split therefore probably leaks, and scores on its held-out images may be too high.",
    Status.INCOMPLETE: "The check was incomplete, so it does not show that the split is free of leaks.",
    Status.NONE_FOUND: "These checks cannot rule out links that leave no trace in the pixels or the metadata.",
}


def methods(audit: Audit) -> str:
    analysis, summary, codes = audit.analysis, audit.summary, {one.code for one in audit.findings}
    sought = {
        "identical images": True,
        "images that share pixels, by geometrically verified keypoint matches": analysis.features.options.overlap,
        f"other views of one subject, by embeddings from {model_of(analysis.features)}": (
            Code.TOO_FEW_FOR_RELATIVES not in codes
        ),
        "relations shown by file names and metadata": analysis.uses_hints,
        f"any of {len(analysis.groups.names):,} known groups on both sides": analysis.groups.names,
    }
    folds = few((f"{name}: {size:,}" for name, size in summary["folds"].items()), 12)
    hinted = (count for kind, count in audit.suspicions.items() if kind.strength is Strength.HINT)
    proven, held_out, likely = summary["leaks_into_training"], summary["held_out"], sum(hinted)
    limits = at_level(audit.findings, Level.LEAK, Level.INCOMPLETE, Level.GAP)

    def share(count: int) -> str:
        return f"{count:,} ({count / held_out:.1%})" if count else "none"

    said = [
        f"We checked the split (images in {folds}) for leakage with {release()}.",
        f"It looked across folds for {'; '.join(what for what, applies in sought.items() if applies)}.",
        f"Of {held_out:,} held-out images, {share(proven)} had a proven link to training data, and {share(likely)} "
        "had only a likely one.",
        *[f"{summary['leaks'] - proven:,} had a proven link only to another held-out fold."]
        * (summary["leaks"] > proven),
        *(_gist(one) for one in limits if one.code is not Code.LINKS_CROSS),
        _CONCLUSIONS[audit.status],
    ]
    return " ".join(said)


def _gist(notice: Notice) -> str:
    """Without the advice, or the names of images and patients, which do not belong in a paper."""
    return re.split(r"[:.](?: |$)", notice.statement)[0] + "."
