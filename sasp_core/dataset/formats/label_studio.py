"""Label Studio's JSON and JSON-MIN: tasks whose regions are in percent of the image."""

import re
from collections import defaultdict
from typing import Any
from urllib.parse import unquote

from sasp_core.dataset.drafts.draft import Draft
from sasp_core.dataset.files.listing import name_of
from sasp_core.dataset.files.split_names import split_in_path
from sasp_core.dataset.files.text import number, read_json
from sasp_core.dataset.geometry import Frame, Shape
from sasp_core.dataset.kinds import IMAGE_SUFFIXES
from sasp_core.dataset.masks.pictures import Pictures
from sasp_core.errors import DatasetError

TITLE = "Label Studio"

_SIGN = re.compile(r'"(from_name|was_cancelled|file_upload|rectanglelabels|polygonlabels|annotation_id)"\s*:')
_UPLOAD = re.compile(r"^[0-9a-f]{8}-")  # put before the name of a file that was uploaded
_NO_SHAPES = ("textarea", "rating", "number", "relation", "datetime")
_CHOICES = ("choice", "choices", "class", "label")
_BOOKKEEPING = ("annotator", "annotation_id", "created_at", "updated_at", "lead_time", "state")
_Region = dict[str, Any]


def find(pictures: Pictures) -> list[str]:
    listing = pictures.listing
    return [file for file in listing.starting(_SIGN, "json") if '"category_id"' not in listing.start(file)]


def read(draft: Draft, files: list[str]) -> None:
    for file in files:
        with draft.rejecting(None, file, "not a Label Studio export"):
            tasks = read_json(draft.listing.root / file)
            for at, task in enumerate(tasks if isinstance(tasks, list) else [tasks], 1):
                with draft.rejecting(None, file, f"task {at}: expected an image and its annotations"):
                    _read_task(draft, task, file, f"task {task.get('id', at)}")
    draft.unknown |= set(range(len(draft.listing.images))) - draft.described


def _read_task(draft: Draft, task: dict[str, Any], file: str, where: str) -> None:
    if "result" in task and isinstance(task.get("task"), dict):  # as cloud storage gets it: one annotation
        task = task["task"] | {"annotations": [task]}
    data = task.get("data", task)
    paths = (re.sub(r"^.*\?d=|\?.*$", "", value) for value in data.values() if isinstance(value, str))
    path = [path for path in paths if path.rpartition(".")[2].lower() in IMAGE_SUFFIXES][:1][0]
    bare = _UPLOAD.sub("", name_of(unquote(path)))
    if (row := draft.image_for(path, file, where, bare, bare.replace("_", " "))) is None:
        return
    if split := split_in_path(file):
        draft.splits_of_file[file][split].add(row)
    regions = _regions(draft, task, file, where) if "data" in task else _minimal_regions(task)
    if regions is None or not draft.describe(row, file):
        return
    for region in regions:
        with draft.rejecting(row, file, f"{where}: a region has no valid coordinates"):
            choices = region.get("choices") or [path[-1] for path in region.get("taxonomy", ())]
            if choices and region.keys().isdisjoint(("x", "points", "rle")):
                draft.tag(row, (str(name).strip() for name in choices), file)
                continue
            frame = draft.frame(row, file, [number(region.get(f"original_{side}")) for side in ("width", "height")])
            names = next((value for key, value in region.items() if key.endswith("labels") and value), choices or [""])
            for name in names:
                draft.add(row, str(name).strip(), _shape(region, frame, where), file, where)


def _regions(draft: Draft, task: dict[str, Any], file: str, where: str) -> list[_Region] | None:
    """None if nobody has finished the task. A model's predictions are not labels."""
    done = [one for one in task.get("annotations") or task.get("completions") or () if not one.get("was_cancelled")]
    if not done:
        return None
    if len(done) > 1:
        draft.report(file, f"{where} has {len(done)} annotations; its ground truth, or else the last, is used")
    regions: dict[object, _Region] = defaultdict(dict)  # a shape and its labels may be two results with one id
    for at, result in enumerate(max(reversed(done), key=lambda one: bool(one.get("ground_truth")))["result"]):
        if result.get("type") not in _NO_SHAPES:
            regions[result.get("id", at)] |= result | result["value"]
    return list(regions.values())


def _minimal_regions(task: dict[str, Any]) -> list[_Region] | None:
    """JSON-MIN puts choices beside the task's own data, under any name. They come last before its bookkeeping."""
    lists = (value for value in task.values() if isinstance(value, list))
    regions = [one for value in lists for one in value if isinstance(one, dict)]
    keys = list(task)
    results = keys[keys.index("id") + 1 :] if "id" in keys else [key for key in keys if key in _CHOICES]
    for value in (task[key] for key in results if key not in _BOOKKEEPING and not regions):
        if isinstance(value, dict) or (
            isinstance(value, str) and value.rpartition(".")[2].lower() not in IMAGE_SUFFIXES
        ):
            regions.append(value if isinstance(value, dict) else {"choices": [value]})
    return regions if regions or task.get("annotation_id") else None


def _shape(region: _Region, frame: Frame, where: str) -> Shape:
    def across(name: str) -> float:
        return number(region[name]) * frame.width / 100

    def down(name: str) -> float:
        return number(region[name]) * frame.height / 100

    degrees = number(region.get("rotation") or 0)
    if "points" in region:
        return frame.polygon(
            (number(x) * frame.width / 100, number(y) * frame.height / 100) for x, y in region["points"]
        )
    if "radiusX" in region:
        return frame.ellipse(across("x"), down("y"), across("radiusX"), down("radiusY"), degrees)
    if "height" in region:
        x, y = across("x"), down("y")
        return frame.turned_box((x, y, x + across("width"), y + down("height")), degrees, pivot=(x, y))
    raise DatasetError(f"{where}: points and brush strokes are not read; export brush strokes as PNG masks")
