"""A table of a model's answers, a row for each image: a class, a probability for each class, a number, or a loss."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from sasp_core.codes import Code
from sasp_core.dataset.files.text import folded, number, without_thousands
from sasp_core.dataset.model import Dataset
from sasp_core.dataset.structure.groups import is_blank
from sasp_core.dataset.tables.names import ImageIndex
from sasp_core.dataset.tables.path_lists import as_cells
from sasp_core.dataset.tables.table import IMAGE_COLUMNS, WORKBOOKS, Table, key, read_table
from sasp_core.errors import DatasetError
from sasp_core.notices import Notice
from sasp_core.rows import Rows
from sasp_core.scores.measures.detection import Predictions
from sasp_core.scores.outcomes import Outcomes
from sasp_core.scores.quantities import targets_of
from sasp_core.storage.tables import unescaped
from sasp_core.words import counted, few

if TYPE_CHECKING:
    import pandas as pd

SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", *WORKBOOKS)  # `read_table` says what to do with those

_DIGITS = 10  # of the largest target. Smaller differences between errors are the subtraction's own.
_PREDICTION = ("prediction", "predicted", "pred", "ypred", "predictedlabel", "predictedclass")
_CONFIDENCE = ("confidence", "conf", "probability", "prob", "score")
_LOSS = "A loss is lower where the model is better, so give 1 minus a score such as Dice."
_WORD = "(?:p|proba?|probability|score|logit|pred|predicted|prediction|conf|confidence)"
_AFFIX = re.compile(rf"^{_WORD}[ _.:-]+|[ _.:-]+{_WORD}$", re.IGNORECASE)
_OUTCOME = re.compile(r"(is|abs|absolute|squared|max|top)?(loss|err(or)?|(in)?correct|wrong|residual|proba?|conf)")


@dataclass(frozen=True, eq=False)
class Answers:
    table: Table
    entry_of_image: Rows  # the table's row, or -1
    notes: list[str]

    def outcomes(self, rows: Rows, dataset: Dataset) -> tuple[Outcomes, list[str]]:
        """Of these images, all of which must have a row; and what was assumed."""
        table = self.table
        if missing := [dataset.images[row] for row in rows[self.entry_of_image[rows] < 0]]:
            raise DatasetError(
                f"{table.name} has no row for {len(missing):,} of the {len(rows):,} images to score: {few(missing)}. "
                "Add them, since leaving out hard images would flatter the model."
            )
        said, loss = table.column(*_PREDICTION), table.column("loss")
        if dataset.task == "classify" and dataset.has_one_class_each:
            if said is not None:
                classes, notes = self._classes(said, rows, dataset)
                at = table.column(*_CONFIDENCE)
                return _classified(rows, classes, None if at is None else self._numbers(at, rows), dataset), notes
            if found := self._by_class_columns(rows, dataset, has_loss=loss is not None):
                return found
        if loss is not None:
            return Outcomes(rows, self._numbers(loss, rows), "Mean loss"), []
        if dataset.task == "regress" and said is not None:
            targets = targets_of(dataset)[rows]
            gaps = (self._numbers(said, rows) - targets).round(_DIGITS - int(np.log10(np.abs(targets).max() or 1)))
            return Outcomes(rows, np.abs(gaps), "Mean absolute error"), []
        others = "'prediction', one for each class, or " * (dataset.task == "classify" and dataset.has_one_class_each)
        others += "'prediction' or " * (dataset.task == "regress")
        headers = few(table.headers, 12)
        raise DatasetError(f"{table.name} has the columns {headers}. It needs a column {others}'loss'. {_LOSS}")

    def _by_class_columns(self, rows: Rows, dataset: Dataset, *, has_loss: bool) -> tuple[Outcomes, list[str]] | None:
        """A table may hold the truth as well, as a column of 0 and 1 for each class. That is never scored."""
        table, names, families = self.table, dataset.class_names, _class_columns(self.table, dataset)
        truth, said, fault = dataset.class_of_image[rows, None] == np.arange(len(names)), {}, ""
        for columns in families:
            if lacking := [name for at, name in enumerate(names) if at not in columns]:
                fault = f"{table.name} has no column for {counted(len(lacking), 'label')}: {few(lacking)}."
                continue
            title = few((table.headers[columns[at]] for at in range(len(names))), 3)
            values = np.column_stack([self._numbers(columns[at], rows) for at in range(len(names))])
            if (values == truth).all():
                fault = fault or f"{table.name}: {title} hold the labels themselves. Add a column 'prediction'."
            else:
                said[title] = values
        if not said:
            if fault and not has_loss:
                raise DatasetError(fault)
            return None
        title = min(said, key=lambda one: np.abs(said[one] - 0.5).max())  # probabilities, sooner than logits
        is_best = np.all([values == values.max(axis=1, keepdims=True) for values in said.values()], axis=0)
        if not is_best.any(axis=1).all():
            raise DatasetError(f"{table.name} has answers that disagree, in {' and in '.join(said)}. Keep one set.")
        outcomes = _classified(rows, is_best.argmax(axis=1), said[title].max(axis=1), dataset)
        return outcomes, [f"The answers are read from {title}."]

    def _cells(self, column: int, rows: Rows) -> list[str]:
        return [self.table.rows[entry][column] for entry in self.entry_of_image[rows].tolist()]

    def _numbers(self, column: int, rows: Rows) -> NDArray[np.float64]:
        title = f"{self.table.name}: {self.table.headers[column]!r}"
        values = np.array(list(map(number, cells := without_thousands(self._cells(column, rows), title))), float)
        if len(bad := np.flatnonzero(~np.isfinite(values))):
            image_cells = self._cells(self.table.image_column, rows[bad])
            named = (f"{image} ({cells[at] or 'blank'})" for image, at in zip(image_cells, bad.tolist(), strict=True))
            raise DatasetError(f"{title} is no number for {counted(len(bad), 'image')}: {few(named)}.")
        return values

    def _classes(self, column: int, rows: Rows, dataset: Dataset) -> tuple[NDArray[np.intp], list[str]]:
        names, cells, notes = dataset.class_names, self._cells(column, rows), []
        class_called = _finder(names)
        found = {cell: class_called(unescaped(cell)) for cell in set(cells)}
        if all(at is None and number(cell) in range(len(names)) for cell, at in found.items()):
            found = {cell: int(number(cell)) for cell in found}
            notes = [f"The predictions are numbers, and were read from 0 as {few(names)}."]
        if unknown := Counter(cell for cell in cells if found[cell] is None):
            listed = (f"{'blank' if is_blank(cell) else cell} ({count:,})" for cell, count in unknown.most_common())
            raise DatasetError(
                f"{self.table.name} names an unknown class for {counted(unknown.total(), 'image')}: {few(listed)}. "
                f"The classes are {few(names, 12)}."
            )
        return np.array([found[cell] for cell in cells], np.intp), notes


def is_an_answer(header: str, dataset: Dataset) -> bool:
    """Is this column of the dataset a model's output? Slicing by one would only find the errors again."""
    is_class = _finder(dataset.class_names)(_AFFIX.sub("", header, 1)) is not None
    return is_class or key(header) in (*_PREDICTION, *_CONFIDENCE) or bool(_OUTCOME.fullmatch(key(header)))


def read_answers(source: "Path | pd.DataFrame", dataset: Dataset) -> Answers:
    index = ImageIndex(dataset.images)
    if not isinstance(source, Path):
        table = _of_frame(source, "The DataFrame")
    elif source.suffix.lower() == ".parquet":
        table = _of_frame(_read_parquet(source), source.name)
    else:
        table = read_table(source, index, "image,prediction")
    exact = dataset.row_of_image | dict(zip(dataset.paths, range(len(dataset)), strict=True))
    entry_of_image, strays, twice = np.full(len(dataset), -1, np.intp), table.lost_rows, []
    for entry, (_, name, _) in enumerate(table.pairs(table.image_column)):
        found = [exact[name]] if name in exact else index.find_all(name)
        strays += [] if found else [index.why_not(name)]
        for row in found:
            twice += [name] if entry_of_image[row] >= 0 and table.rows[entry_of_image[row]] != table.rows[entry] else []
            entry_of_image[row] = entry
    if twice:
        raise DatasetError(
            f"{table.name} has different rows for {counted(len(set(twice)), 'image')}: {few(dict.fromkeys(twice))}. "
            "Keep the one of the model that did not train on the image."
        )
    if (entry_of_image < 0).all():
        raise DatasetError(f"No row of {table.name} names an image of the dataset: {few(strays, 3) or 'it has none'}.")
    unmatched = Notice(Code.STRAY_ROWS, {"count": len(strays), "table": table.name, "rows": strays})
    return Answers(table, entry_of_image, [unmatched.statement] if strays else [])


def _read_parquet(path: Path) -> "pd.DataFrame":
    import pandas as pd

    try:
        return pd.read_parquet(path)
    except ValueError as error:
        raise DatasetError(f"{path.name} is not a readable Parquet file: {error}") from error


def _of_frame(frame: "pd.DataFrame", name: str) -> Table:
    """Its index may name the images."""
    is_indexed = key(str(frame.index.name)) in IMAGE_COLUMNS and frame.index.name not in frame.columns
    headers, rows = as_cells(frame.reset_index() if is_indexed else frame)
    keys = list(map(key, headers))
    if (column := next((keys.index(one) for one in IMAGE_COLUMNS if one in keys), None)) is None:
        raise DatasetError(f"The predictions have the columns {few(headers, 12)}. They need a column 'image'.")
    return Table(name, headers, column, rows, list(range(1, len(rows) + 1)), [])


def _spelling(name: str) -> str | float:
    return value if np.isfinite(value := number(name)) else folded(name)


def _finder(names: Sequence[str]) -> Callable[[str], int | None]:
    """The class that a text means: the one of that very name, or else the only one that is spelt like it."""
    exact, uses = {name: at for at, name in enumerate(names)}, Counter(map(_spelling, names))
    alike = {_spelling(name): at for name, at in exact.items() if uses[_spelling(name)] == 1}
    return lambda text: exact.get(text, alike.get(_spelling(text)))


def _class_columns(table: Table, dataset: Dataset) -> list[dict[int, int]]:
    """Class → column, for the headers that are classes' names, and for those with each word such as `prob_`."""
    class_called, families = _finder(dataset.class_names), defaultdict[str, dict[int, int]](dict)
    for at, header in enumerate(table.headers):
        affix = "" if class_called(header) is not None else next(iter(_AFFIX.findall(header)), "")
        one = class_called(_AFFIX.sub("", header, 1) if affix else header)
        if one is not None and at != table.image_column:
            families[affix.casefold()].setdefault(one, at)
    return list(families.values())


def _classified(
    rows: Rows, classes: NDArray[np.intp], confidence: NDArray[np.float64] | None, dataset: Dataset
) -> Outcomes:
    """The confidence is NaN where it is not given as a probability."""
    if confidence is None or confidence.min() < 0 or confidence.max() > 1:
        confidence = np.full(len(rows), np.nan)
    row, truth, nowhere = rows.astype(np.int32), dataset.class_of_image[rows], np.zeros((len(rows), 4), np.float32)
    said = classes.astype(np.int32)
    return Outcomes.of(
        Predictions(rows, row, said, confidence.astype(np.float32), nowhere, (said == truth)[:, None], row, truth)
    )
