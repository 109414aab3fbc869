"""The pairs of images behind an audit, in the order in which they are shown."""

import numpy as np

from sasp_core.audits.findings import Audit
from sasp_core.links.edges import Link
from sasp_core.links.similar import SIMILAR
from sasp_core.links.sources.verdict import VERDICT
from sasp_core.splits.leaks import Leaks


def likely_pairs(audit: Audit) -> list[Link]:
    return _links(audit, audit.likely.pairs(audit.partition))


def leak_pairs(audit: Audit) -> list[Link]:
    return _links(audit, audit.pairs)


def _links(audit: Audit, pairs: Leaks) -> list[Link]:
    names, kinds = audit.partition.fold_names, audit.analysis.graph.kinds
    columns = (pairs.a, pairs.b, pairs.kind, pairs.cosine, pairs.side_a, pairs.side_b)
    return [
        Link(a, b, kinds[kind], cosine, (names[side_a], names[side_b]))
        for a, b, kind, cosine, side_a, side_b in zip(*(column.tolist() for column in columns), strict=True)
    ]


def lookalike_pairs(audit: Audit) -> list[Link]:
    """The closest first."""
    closest, listed, names = audit.closest, audit.partition.sides, audit.partition.fold_names
    places = np.flatnonzero(audit.is_lookalike)
    pairs = []
    for at in places[np.argsort(-closest.cosine[places], kind="stable")]:
        row, partner = int(closest.rows[at]), int(closest.partner[at])
        partner_fold = listed.side[np.searchsorted(listed.row, partner)]
        folds = (names[closest.fold[at]], names[partner_fold])
        pairs.append(Link(row, partner, SIMILAR, float(closest.cosine[at]), folds))
    return pairs


def judged_pairs(audit: Audit) -> list[Link]:
    judged, pairs = audit.analysis.judged, []
    for a, b in (judged.pairs("same"), judged.pairs("different")):
        cosines = audit.analysis.graph.similar.cosines(a, b)
        ends = zip(a.tolist(), b.tolist(), cosines.tolist(), strict=True)
        pairs += [Link(one, other, VERDICT, cosine) for one, other, cosine in ends]
    return pairs
