"""Where points go on a map: the best projection that is ready, while a better one is computed."""

import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Hashable
from contextlib import nullcontext, suppress
from pathlib import Path

import numpy as np
import psutil
import streamlit as st
from numpy.typing import NDArray

from sasp_core.dashboard.state import jobs
from sasp_core.dashboard.state.workspace import Workspace
from sasp_core.search.vectors import maps
from sasp_core.storage import cache

PROJECTIONS: list[maps.Projection] = ["UMAP", "t-SNE", "PCA"]
_MOST_FOR_QUICK_TSNE = 4000

_one_umap = threading.Lock()  # the first compiles, and the next finds that done

Points = NDArray[np.float32]


def _is_cached(points: Points, projection: maps.Projection) -> bool:
    return cache.result_path("map", maps.map_key(points, projection)).exists()


def _in_own_process(points: Points, projection: maps.Projection, after: jobs.Job[Points] | None) -> Points:
    """UMAP's first run compiles for a minute, and in this process it would freeze the slider."""
    if after:
        after.thread.join()
    if projection != "PCA" and not _is_cached(sample := maps.sample_of(points), projection):
        with _one_umap if projection == "UMAP" else nullcontext(), tempfile.TemporaryDirectory() as folder:
            np.save(path := Path(folder) / "points.npy", sample)
            process = subprocess.Popen([sys.executable, "-P", "-m", maps.__name__, str(path), projection])
            if projection == "UMAP":
                with suppress(psutil.Error):
                    psutil.Process(process.pid).nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", 15))
            process.wait()
    return maps.project(points, projection)


def _wanted() -> maps.Projection:
    return next((name for name in PROJECTIONS if name == st.query_params.get("map")), PROJECTIONS[0])


def start_projecting(
    points: Callable[[], Points], count: int, key: Hashable
) -> dict[maps.Projection, jobs.Job[Points]]:
    """The wanted projection, and then what stands in for it. t-SNE needs no compiling, so it goes first."""

    def start(name: maps.Projection, after: jobs.Job[Points] | None = None) -> jobs.Job[Points]:
        return jobs.start(name, key, lambda _: _in_own_process(points(), name, after))

    wanted, stand_ins = _wanted(), {}
    if wanted == "UMAP" and count <= _MOST_FOR_QUICK_TSNE and not _is_cached(points(), wanted):
        stand_ins[PROJECTIONS[1]] = start("t-SNE")
    return {wanted: start(wanted, stand_ins.get("t-SNE")), **stand_ins, "PCA": start("PCA")}


def start_map(workspace: Workspace) -> None:
    """So that Tune's map is ready by the time that the user is."""
    job = workspace.evidence_job
    if not job.is_running and not job.error:
        rows = maps.map_rows(job.result.dataset.is_decodable)
        start_projecting(lambda: job.result.features.embeddings[rows], len(rows), job.key)


def positions(points: Callable[[], Points], count: int, key: Hashable) -> tuple[Points, str]:
    """The coordinates, and a remark if they only stand in. The page is drawn again when better ones arrive."""
    started, wanted = start_projecting(points, count, key), _wanted()
    started["PCA"].thread.join()
    started[wanted].thread.join(0.1)
    running = [job for job in started.values() if job.is_running]
    name = next(name for name, job in started.items() if job not in running and not job.error)
    with st.container():
        if running:
            jobs.rerun_after(running[-1])
    if name == wanted:
        return started[name].result, ""
    return started[name].result, f"Laid out by {name}, " + (
        f"while {wanted} is computed." if running else f"as {wanted} failed."
    )
