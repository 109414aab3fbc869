"""Which labels can be trained on and scored."""

from sasp_core.dataset.model import Dataset


def why_untrainable(dataset: Dataset) -> str | None:
    if dataset.task == "unlabelled":
        return "This dataset has no labels to train on."
    if dataset.task == "classify" and not dataset.has_one_class_each:
        labels = "several classes to an image"
    elif dataset.task in ("segment", "regress"):
        labels = "masks" if dataset.task == "segment" else "a continuous target"
    else:
        return None
    return (
        "SASP trains and scores detectors, and classifiers of one class an image. "
        f"This dataset's labels are {labels}. Export the folds, which carry them, and train with your own code."
    )


def detection_limit(dataset: Dataset) -> int:
    """How many detections an image may keep: Ultralytics' 300, or three for each label of the densest image."""
    return max(300, 3 * int(dataset.counts.sum(axis=1).max()))
