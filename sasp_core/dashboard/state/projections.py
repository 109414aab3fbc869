"""Where points go on a map: the best projection that is ready, while a better one is computed."""

import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Hashable
from pathlib import Path

import numpy as np
import streamlit as st
from numpy.typing import NDArray

from sasp_core.dashboard.state import jobs
from sasp_core.dashboard.state.workspace import Workspace
from sasp_core.search.vectors import maps
from sasp_core.storage import cache

PROJECTIONS: list[maps.Projection] = ["UMAP", "t-SNE", "PCA"]
_one_at_a_time = threading.Lock()

Points = NDArray[np.float32]


def _projected(points: Points, projection: maps.Projection) -> Points:
    """In a process of its own, since in this one it would freeze the slider."""
    sample = maps.sample_of(points)
    if projection != "PCA" and not cache.result_path("map", maps.map_key(sample, projection)).exists():
        with _one_at_a_time, tempfile.TemporaryDirectory() as folder:
            np.save(path := Path(folder) / "points.npy", sample)
            subprocess.run([sys.executable, "-P", "-m", maps.__name__, str(path), projection], check=False)
    return maps.project(points, projection)


def _wanted() -> maps.Projection:
    return next((name for name in PROJECTIONS if name == st.query_params.get("map")), PROJECTIONS[0])


def start_projecting(points: Callable[[], Points], key: Hashable) -> dict[maps.Projection, jobs.Job[Points]]:
    """The wanted projection, and then PCA, which stands in for it."""

    def start(name: maps.Projection) -> jobs.Job[Points]:
        return jobs.start(name, key, lambda _: _projected(points(), name))

    return {_wanted(): start(_wanted()), "PCA": start("PCA")}


def start_map(workspace: Workspace) -> None:
    """So that Tune's map is ready by the time that the user is."""
    job = workspace.evidence_job
    if not job.is_running and not job.error:
        rows = maps.map_rows(job.result.dataset.is_decodable)
        start_projecting(lambda: job.result.features.embeddings[rows], job.key)


def positions(points: Callable[[], Points], key: Hashable) -> tuple[Points, str]:
    """The coordinates, and a remark if they only stand in. The page is drawn again when better ones arrive."""
    started, wanted = start_projecting(points, key), _wanted()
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
