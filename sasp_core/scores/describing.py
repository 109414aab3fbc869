"""What sets a slice apart from the other images: a column's value, brightness, blur, colour, or its objects."""

from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
from numpy.typing import NDArray

from sasp_core.dataset.model import Dataset
from sasp_core.dataset.structure.groups import Groups
from sasp_core.errors import check_memory
from sasp_core.features.decode import thumbnail
from sasp_core.features.threads import cores
from sasp_core.rows import Rows
from sasp_core.scores.candidates import Facts, Origin
from sasp_core.scores.quantities import OBJECT_SIZE, OBJECTS, class_titles

_SAMPLE, _SIDE = 100, 256
_CLEAR = 0.75  # the chance that an image of the slice exceeds another
_MOSTLY = 0.6
_WORDS = (
    ("darker", "brighter"),
    ("more blurred", "sharper"),
    ("lower in contrast", "higher in contrast"),
    ("greyer", "more colourful"),
    ("with smaller objects", "with larger objects"),
    ("with fewer objects", "with more objects"),
)


class Describer:
    def __init__(self, dataset: Dataset, rows: Rows, facts: Facts) -> None:
        self._dataset, self._rows = dataset, np.random.default_rng(0).permutation(rows)
        self.facts = facts
        self._measures: dict[int, list[float]] = {}

    def describe(self, own: Rows, origin: Origin) -> tuple[str, list[str]]:
        """A name, and the traits from the clearest down."""
        is_own = np.isin(self._rows, own)
        inside, outside = self._rows[is_own], self._rows[~is_own]
        traits = [one for one in self._values(inside, outside) if not one.endswith(origin.name or "\0")]
        traits += self._looks(inside[:_SAMPLE], outside[:_SAMPLE])
        like = f"images like {self._dataset.images[own[0]].rpartition('/')[2]}"
        return origin.name or (f"{like}: {', '.join(traits[:2])}" if traits else like), traits

    def _values(self, inside: Rows, outside: Rows) -> list[str]:
        found, classes = [], Groups(tuple(class_titles(self._dataset)), self._dataset.class_of_image)
        for name, column in {"": classes, **self.facts.columns}.items():
            here, there = (
                np.bincount(column.group_of_image[rows] + 1, minlength=len(column.names) + 2)[1:] / max(len(rows), 1)
                for rows in (inside, outside)
            )
            if here[at := here.argmax()] >= max(_MOSTLY, 1.5 * there[at]):
                value = f"{name} = {column.names[at]}" if name else column.names[at]
                found.append((there[at] - here[at], f"{here[at]:.0%} {value}"))
        return [text for _, text in sorted(found)]

    def _looks(self, inside: Rows, outside: Rows) -> list[str]:
        new = [row for row in np.append(inside, outside).tolist() if row not in self._measures]
        with ThreadPoolExecutor(cores(8)) as pool:
            self._measures |= zip(new, pool.map(self._measured, new), strict=True)
        here, there = (
            np.array([self._measures[row] for row in rows]).reshape(-1, len(_WORDS)) for rows in (inside, outside)
        )
        gaps = np.sign(here[:, None] - there)
        higher = 0.5 + np.nansum(gaps, axis=(0, 1)) / np.maximum(2 * np.isfinite(gaps).sum(axis=(0, 1)), 1)
        clearest = np.argsort(-np.abs(higher - 0.5), kind="stable")
        return [_WORDS[at][bool(higher[at] > 0.5)] for at in clearest if max(higher[at], 1 - higher[at]) >= _CLEAR]

    def _measured(self, row: int) -> list[float]:
        """In the order of `_WORDS`; NaN for what cannot be measured."""
        known = self.facts.quantities
        objects = [known[name][row] if name in known else np.nan for name in (OBJECT_SIZE, OBJECTS)]
        try:
            pixels: NDArray[np.uint8] = np.asarray(thumbnail(self._dataset.path(row), _SIDE))
        except Exception as error:  # Pillow's plugins raise many types on damaged files
            check_memory(error, self._dataset.paths[row])
            return [np.nan] * len(_WORDS)
        grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)
        sharpness = cv2.Laplacian(grey, -1).std() / (grey.std() + 1)
        colour = np.ptp(pixels, axis=2).mean() / (grey.mean() + 1)
        return [grey.mean(), sharpness, grey.std() / (grey.mean() + 1), colour, *objects]
