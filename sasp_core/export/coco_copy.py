"""From COCO to COCO: each entry as its file has it, but for an image's folder and for ids that would clash."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

from sasp_core.codes import Code
from sasp_core.dataset.files.text import read_json
from sasp_core.dataset.formats.coco import as_id, sections
from sasp_core.dataset.model import Dataset
from sasp_core.export.coco import FILE
from sasp_core.export.images import ImagePlacer
from sasp_core.export.yolo import Parts

_Entry = dict[str, Any]


class CocoCopier:
    """Reads the dataset's files once, for all the folds."""

    def __init__(self, dataset: Dataset) -> None:
        self.native, self.rest = dataset.native, dict[str, Any]()
        self.images: dict[tuple[str, str], _Entry] = {}
        self.annotations: dict[tuple[str, str], list[_Entry]] = defaultdict(list)
        self.renumbered: set[object] = set()
        categories = []
        for file in sorted(set(self.native["label_files"].values())):
            found = sections(document := read_json(dataset.root / file))
            categories.append(found["categories"])
            self.images |= {(file, as_id(image.get("id"))): image for image in reversed(found["images"])}
            for annotation in found["annotations"]:
                self.annotations[file, as_id(annotation.get("image_id"))].append(annotation)
            self._join(
                {key: value for key, value in document.items() if key.lower() not in found},
                found["images"] + found["annotations"],
            )
        self.categories, self.new_category = categories[0], dict[tuple[str, str], object]()
        if any(others != categories[0] for others in categories):
            self.categories = self.native["categories"]
            self.new_category = {
                (file, own): self.categories[at]["id"] for file, own, at in self.native["class_of_category"]
            }

    def _join(self, further: dict[str, Any], entries: list[_Entry]) -> None:
        """Lists, such as licences or videos, are joined. Of anything else the first file's stands.

        An item whose id means another in an earlier file gets a new one, also in this file's `entries`.
        """
        lists = {key: items for key, items in further.items() if isinstance(items, list)}
        entries = [*entries, *(one for items in lists.values() for one in items if isinstance(one, dict))]
        for key, value in further.items():
            if (known := self.rest.setdefault(key, value)) is value or not (isinstance(known, list) and key in lists):
                continue
            texts = {json.dumps(one, sort_keys=True) for one in known}
            new = [one for one in value if json.dumps(one, sort_keys=True) not in texts]
            earlier, named = ([one for one in some if isinstance(one, dict) and "id" in one] for some in (known, new))
            distinct = _with_distinct_ids(earlier + named, self.renumbered)[len(earlier) :]
            new_id = {as_id(one["id"]): other["id"] for one, other in zip(named, distinct, strict=True)}
            for field, holders in (("id", named), (key[:-1], entries), (f"{key[:-1]}_id", entries)):
                for one in (one for one in holders if field in one):
                    one[field] = new_id.get(as_id(one[field]), one[field])
            known += new

    def __call__(self, placer: ImagePlacer, parts: Parts, folder: Path) -> None:
        placer.changed[Code.IDS_RENUMBERED] = self.renumbered
        for part, rows in parts.items():
            names = [placer.dataset.images[row] for row in rows]
            keys = [(self.native["label_files"][name], self.native["image_ids"][name]) for name in names]
            images = _with_distinct_ids([self.images[key] for key in keys], self.renumbered)
            annotations, originals = [], []
            for at, (row, key) in enumerate(zip(rows, keys, strict=True)):
                images[at] |= {"file_name": placer.place(row, folder / part)}
                placer.place_masks(row, folder, part)
                for one in self.annotations[key]:
                    category = self.new_category.get((key[0], as_id(one.get("category_id"))), one.get("category_id"))
                    annotations.append({"image_id": images[at]["id"], "category_id": category})
                    originals.append(one)
            annotations = [
                one | ids for one, ids in zip(_with_distinct_ids(originals, self.renumbered), annotations, strict=True)
            ]
            lists = {"categories": self.categories, "images": images, "annotations": annotations}
            (folder / part / FILE).write_text(json.dumps({"info": {}} | self.rest | lists))  # pycocotools needs an info


def _with_distinct_ids(entries: list[_Entry], renumbered: set[object]) -> list[_Entry]:
    """Copies. Files of several splits often each count from 0, and now share a part."""
    free = 1 + max((int(own) for one in entries if (own := as_id(one.get("id"))).isdecimal()), default=0)
    taken, copies = {as_id(None)}, []
    for one in entries:
        if (own := as_id(one.get("id"))) in taken:
            renumbered.add(id(one))
            one, free = one | {"id": free}, free + 1
        taken.add(own)
        copies.append(dict(one))
    return copies
