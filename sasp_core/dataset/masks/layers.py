"""The masks that fit their pictures, each in a layer: one kind among several, such as `color` or `hair`."""

import re
from collections import Counter, defaultdict

from sasp_core.dataset.files.listing import folder_of, stem_of
from sasp_core.dataset.files.probe import Header, probe
from sasp_core.dataset.files.split_names import exact_split
from sasp_core.dataset.files.text import folded
from sasp_core.dataset.kinds import holder_of
from sasp_core.dataset.masks.pictures import Pictures
from sasp_core.dataset.model import Mask, Problem
from sasp_core.fixes import Fix
from sasp_core.words import few

_ASPECT_SLACK = 0.03
_GENERIC = {"mask", "masks"}


def layers_of(pictures: Pictures) -> tuple[dict[int, list[Mask]], list[Problem]]:
    """Masks by row, and the problems of those that are left out."""
    problems = [Problem(f"./{file}", "a mask that is named after no one image") for file in pictures.stray_masks]
    uses = Counter(file for files in pictures.masks.values() for file in files)
    if shared_files := [file for file, count in uses.items() if count > 1 and holder_of(file)[1] < 0]:
        images = few(
            (pictures.listing.images[row] for row, files in pictures.masks.items() if shared_files[0] in files), 3
        )
        reason = f"it is taken for the mask of each of {images}, which stay together"
        problems.append(Problem(f"./{shared_files[0]}", reason, (Fix.NAME_IMAGES,)))
    fitting = []
    for row, files in pictures.masks.items():
        image, header = pictures.listing.images[row], pictures.headers[row]
        for file in files if isinstance(header, Header) else ():
            assert isinstance(header, Header)
            own = probe(f"{pictures.listing.root}/{file}")
            if isinstance(own, str):
                problems.append(Problem(f"./{file}", f"the mask is not used: {own}"))
            elif _is_like(own, header.width / header.height):
                fitting.append((row, file, False))
            elif header.orientation >= 5 and _is_like(own, header.height / header.width):
                fitting.append((row, file, True))
            else:
                sizes = f"it is {own.width}×{own.height}, and {image} is {header.width}×{header.height}"
                problems.append(Problem(f"./{file}", f"the mask is not used: {sizes}"))
    roles = [_role(file, pictures.listing.images[row]) for row, file, _ in fitting]
    is_layered = _are_layers([row for row, *_ in fitting], roles)
    shared = set.intersection(*map(set, roles)) if roles else set()
    ignores_exif = any(is_turned for *_, is_turned in fitting)  # the size of a half turn does not tell
    masks = defaultdict(list)
    for (row, file, is_turned), role in zip(fitting, roles, strict=True):
        header = pictures.headers[row]
        assert isinstance(header, Header)
        size_tells = header.orientation >= 5 and header.width != header.height
        is_turned = is_turned if size_tells else ignores_exif and header.orientation > 1
        layer = "-".join(word for word in role if word not in shared) if is_layered else ""
        masks[row].append(Mask(f"./{file}", layer, header.orientation if is_turned else 1))
    return dict(masks), problems


def _is_like(header: Header, aspect: float) -> bool:
    return abs(header.width / header.height / aspect - 1) < _ASPECT_SLACK


def _words(file: str) -> list[str]:
    """Those with a letter, and without a number at their end: `mask_1` and `mask2` are more of one layer."""
    tokens = re.findall(r"[^\W_]+", folded(f"{folder_of(file)}/{stem_of(file)}"))
    words = (token.rstrip("0123456789") for token in tokens if not re.fullmatch(r"[0-9a-f]{8,}", token))
    return [word for word in words if word and word not in _GENERIC and not exact_split(word)]


def _role(mask: str, picture: str) -> tuple[str, ...]:
    """The words that the mask's path has, and its picture's has not."""
    theirs = set(_words(picture))
    return tuple(dict.fromkeys(word for word in _words(mask) if word not in theirs))


def _are_layers(rows: list[int], roles: list[tuple[str, ...]]) -> bool:
    """Only where some picture has masks of two roles, and the roles recur."""
    pairs = set(zip(rows, roles, strict=True))
    return len(pairs) > len(set(rows)) and len(set(roles)) < max(len(pairs), 3)
