"""The pairs of images behind an audit, in the order in which they are shown."""

import numpy as np

from sasp_core.audits.findings import Audit
from sasp_core.audits.leaks import Leaks
from sasp_core.links.edges import Link
from sasp_core.links.similar import SIMILAR
from sasp_core.links.sources.verdict import VERDICT
from sasp_core.splits.model import training_folds


def likely_pairs(audit: Audit) -> list[Link]:
    return _pairs(audit, audit.likely)


def leak_pairs(audit: Audit) -> list[Link]:
    return _pairs(audit, audit.leaks)


def _pairs(audit: Audit, leaks: Leaks) -> list[Link]:
    """Each pair once: leaks into training first, then by the strength of the evidence."""
    names, kinds = audit.listed.fold_names, audit.analysis.graph.kinds
    pairs: dict[frozenset[tuple[int, str]], Link] = {}
    for at in np.lexsort((-leaks.cosine, leaks.kind, ~training_folds(names)[leaks.side_b])):
        a, b = int(leaks.a[at]), int(leaks.b[at])
        folds = (names[leaks.side_a[at]], names[leaks.side_b[at]])
        link = Link(a, b, kinds[leaks.kind[at]], float(leaks.cosine[at]), folds)
        pairs.setdefault(frozenset(zip((a, b), folds, strict=True)), link)
    return list(pairs.values())


def lookalike_pairs(audit: Audit) -> list[Link]:
    """The closest first."""
    closest, listed = audit.closest, audit.listed
    places = np.flatnonzero(audit.is_lookalike)
    pairs = []
    for at in places[np.argsort(-closest.cosine[places], kind="stable")]:
        row, partner = int(closest.rows[at]), int(closest.partner[at])
        partner_fold = listed.fold[np.searchsorted(listed.row, partner)]
        folds = (listed.fold_names[closest.fold[at]], listed.fold_names[partner_fold])
        pairs.append(Link(row, partner, SIMILAR, float(closest.cosine[at]), folds))
    return pairs


def judged_pairs(audit: Audit) -> list[Link]:
    judged, pairs = audit.analysis.judged, []
    for a, b in (judged.pairs("same"), judged.pairs("different")):
        cosines = audit.analysis.graph.similar.cosines(a, b)
        ends = zip(a.tolist(), b.tolist(), cosines.tolist(), strict=True)
        pairs += [Link(one, other, VERDICT, cosine) for one, other, cosine in ends]
    return pairs
