"""From a source's links to the links that cross between sides."""

import numpy as np
from numpy.typing import NDArray

from sasp_core.links.edges import Crossings, Edges, Sides, edges_of
from sasp_core.rows import Rows
from sasp_core.search.vectors.neighbours import nearest, rows_by_label


def by_pairs(pairs: Edges, key_of_image: NDArray[np.integer], sides: Sides) -> Crossings:
    """`pairs` link keys. Each holder of one key is linked to the first holder of the other, on each other side."""
    import pandas as pd

    both_ways = {"a": np.append(pairs.a, pairs.b), "b": np.append(pairs.b, pairs.a), "kind": np.tile(pairs.kind, 2)}
    holders = pd.DataFrame({"row": sides.row, "side": sides.side, "key": key_of_image[sides.row]})
    found = holders.merge(pd.DataFrame(both_ways).drop_duplicates(), left_on="key", right_on="a")
    found = found.merge(holders.drop_duplicates(["key", "side"]), left_on="b", right_on="key")
    found = found[found.side_x != found.side_y]
    return Crossings(*(found[name].to_numpy() for name in ("row_x", "row_y", "kind", "side_x", "side_y")))


def by_keys(key_of_image: NDArray[np.integer], kind: int, sides: Sides) -> Crossings:
    keys, uses = np.unique(key_of_image[sides.row], return_counts=True)
    shared = keys[(keys >= 0) & (uses > 1)]
    return by_pairs(edges_of(shared, shared, kind), key_of_image, sides)


def by_keys_closest(
    key_of_image: NDArray[np.integer], kind: int, sides: Sides, embeddings: NDArray[np.float32]
) -> Crossings:
    """As `by_keys`, but to the most similar holder on each other side."""
    holders = rows_by_label(key_of_image[sides.row])
    divided = [places for places in holders if len(places) > 1 and np.ptp(sides.side[places])]
    if not divided:
        return Crossings.joined([])
    most = int(sides.side.max()) + 1
    partners = nearest(embeddings[sides.row], most, labels=sides.side, blocks=divided).index
    here, slot = np.nonzero(partners >= 0)
    there: Rows = partners[here, slot].astype(np.intp)
    kinds = np.full(len(here), kind, np.int8)
    return Crossings(sides.row[here], sides.row[there], kinds, sides.side[here], sides.side[there])
