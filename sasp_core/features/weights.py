"""Finding a DINOv2 model's files, without loading torch."""

import json
from dataclasses import dataclass
from pathlib import Path

from sasp_core.errors import SaspError
from sasp_core.features.hashing import hash_files
from sasp_core.fixes import Fix
from sasp_core.paths import user_path
from sasp_core.settings import DEFAULT_EMBEDDER
from sasp_core.storage import cache
from sasp_core.thresholds import IMAGE_SIZE

_FILES = ("config.json", "model.safetensors")
_REVISIONS = {DEFAULT_EMBEDDER: "ed25f3a31f01632728cabb09d1542f84ab7b0056"}  # so that folds cannot change with the hub


@dataclass(frozen=True)
class Weights:
    name: str
    folder: Path
    side: int  # at which it sees an image
    key: str  # of the files' contents and the preprocessing, so a copied model shares the cache


def locate(embedder: str = DEFAULT_EMBEDDER, side: int = IMAGE_SIZE) -> Weights:
    """A local folder as it is, or a Hugging Face model, downloaded only if it is not on disk yet."""
    folder = user_path(embedder)
    if not folder.is_dir():
        folder = _from_hub(embedder)
    if missing := [name for name in _FILES if not (folder / name).is_file()]:
        raise SaspError(f"{folder} is not a DINOv2 model: it has no {' and no '.join(missing)}.")
    try:
        kind = json.loads((folder / "config.json").read_bytes())["model_type"]
    except (ValueError, KeyError, TypeError) as error:
        raise SaspError(f"{folder / 'config.json'} does not describe a model: {error}") from error
    if not str(kind).startswith("dinov2"):
        raise SaspError(f"{embedder} is a {kind} model, not DINOv2.", Fix.OWN_EMBEDDINGS)
    key = cache.digest(f"whole-upright-{side}-bicubic-v1", hash_files([folder / name for name in _FILES]))
    return Weights(embedder, folder, side, key)


def _from_hub(name: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    revision = _REVISIONS.get(name)
    try:
        paths = [try_to_load_from_cache(name, file, revision=revision) for file in _FILES]
        if not all(isinstance(path, str) for path in paths):
            paths = [hf_hub_download(name, file, revision=revision) for file in _FILES]
    except Exception as error:  # the hub client raises its own, its HTTP library's and the system's errors
        raise SaspError(
            f"The model {name} is not a folder and could not be downloaded ({str(error).splitlines()[0]}). "
            f"Copy its {' and '.join(_FILES)} into a folder.",
            Fix.NAME_EMBEDDER,
        ) from error
    return Path(str(paths[0])).parent
