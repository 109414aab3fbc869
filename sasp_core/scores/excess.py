"""A model's errors in the form in which they are tested: so that, if they fall at random, no kind of image has more."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sasp_core.dataset.model import Dataset
from sasp_core.rows import Rows
from sasp_core.scores.chance import Errors, Floats
from sasp_core.scores.outcomes import Outcomes


def of_images(outcomes: Outcomes, dataset: Dataset, cluster_of_scored: NDArray[np.integer]) -> Errors:
    """A loss counts by its rank, so that one huge value makes no slice."""
    rows, error = outcomes.rows, outcomes.error
    if outcomes.is_loss:
        from scipy.stats import rankdata

        error = rankdata(error) / len(error)
    elif outcomes.has_boxes:
        error = _beyond_its_boxes(*_counted(outcomes, dataset))
    return Errors(error, dataset.class_of_image[rows] + 1, cluster_of_scored, dataset.counts.sum(axis=1)[rows])


def of_classes(
    outcomes: Outcomes, dataset: Dataset, cluster_of_scored: NDArray[np.integer]
) -> tuple[Errors, Rows, NDArray[np.integer]]:
    """A detector's, for each class in each image: also the places among the scored images, and the classes."""
    labels, hits, false = _counted(outcomes, dataset)
    boxes = (labels + false).tocoo()
    place, class_id = boxes.coords
    error = 1 - hits[place, class_id] / boxes.data
    return Errors(error, np.zeros_like(place), cluster_of_scored[place], boxes.data), place, class_id


def _counted(outcomes: Outcomes, dataset: Dataset) -> tuple[sparse.csr_array, sparse.csr_array, sparse.csr_array]:
    """Per scored image and class: the labels, those that were found, and the false alarms."""
    said = outcomes.predictions
    assert said
    shown, is_right = outcomes.is_shown(said), said.correct[:, 0]

    def table(rows: NDArray[np.integer], classes: NDArray[np.integer]) -> sparse.csr_array:
        places, shape = np.searchsorted(outcomes.rows, rows), (len(outcomes.rows), len(dataset.class_names))
        return sparse.csr_array((np.ones(len(rows), int), (places, classes)), shape=shape)

    hits, false = (table(said.row[which], said.class_id[which]) for which in (shown & is_right, shown & ~is_right))
    return table(said.true_row, said.true_class), hits, false


def _beyond_its_boxes(labels: sparse.csr_array, hits: sparse.csr_array, false: sparse.csr_array) -> Floats:
    """Per label: the misses beyond what their classes have on average, and the false alarms beyond their trend."""
    recall, counts, alarms = hits.sum(axis=0) / np.maximum(labels.sum(axis=0), 1), labels.sum(axis=1), false.sum(axis=1)
    line = np.column_stack([np.ones(len(counts)), counts])
    trend = line @ np.linalg.lstsq(line, alarms)[0]
    return (labels @ recall - hits.sum(axis=1) + alarms - trend) / np.maximum(counts, 1)
