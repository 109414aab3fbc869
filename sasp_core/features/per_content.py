"""A small fact about each file, worked out once for its contents and then kept in the cache."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from sasp_core.features.threads import cores
from sasp_core.progress import Progress, silent
from sasp_core.storage import cache

_CHUNK = 500


def per_content(
    kind: str,
    of_file: Callable[[str], bytes],
    paths: list[str],
    digests: list[str],
    stage: str = "",
    progress: Progress = silent,
    *,
    threads: int = 8,
) -> dict[str, bytes]:
    """By digest. A file for which `of_file` gives nothing is left out, and is tried again next time."""
    known = dict(cache.fetch(kind, digests))
    new = list({key: path for key, path in zip(digests, paths, strict=True) if key not in known}.items())
    with ThreadPoolExecutor(cores(threads)) as pool:
        for start in range(0, len(new), _CHUNK):
            progress(stage, start, len(new))
            keys, files = zip(*new[start : start + _CHUNK], strict=True)
            found = {key: one for key, one in zip(keys, pool.map(of_file, files), strict=True) if one}
            cache.store((kind, *item) for item in found.items())
            known |= found
    return known
