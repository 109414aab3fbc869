"""Messages of the library as pages show them: with the page's own controls in place of flags."""

import re

_CONTROLS = {
    r" ?\(--[^()]*\)": "",
    r"--format masks --labels (\S+) reads": r"the format Masks, with \1 as the labels, reads",
    r"--format unlabelled": "the format Unlabelled",
    r"--format or --labels": "the format or the labels",
    r"(name it with|use) --class-column": "choose it as the class column",
    r"--class-column": "the class column",
    r"with --labels": "as the labels",
    r"--images reads": "Naming the images reads",
    r"with --embeddings": "as a file of embeddings",
    r"with --dataset": "on the Dataset page",
    r"with --first-class": "under “Classes count from”",
    r"(with |pass |use |add )--overwrite": r"\1“Replace”",
    r"--device cpu": "the CPU",
    r"Name one with --split, or make one: sasp split": "Make one on the Tune page",
    r"with sasp extend": "by adding its new images",
    r"with sasp split": "on the Tune page",
}


def for_pages(message: str) -> str:
    for flag, control in _CONTROLS.items():
        message = re.sub(flag, control, message, flags=re.IGNORECASE)
    return message
