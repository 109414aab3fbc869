"""Starting the dashboard's server."""

import os
from pathlib import Path

from sasp_core.errors import DatasetError
from sasp_core.paths import user_path

DATASET_VARIABLE = "SASP_DATASET"

# These are in config.toml too. As flags, neither the environment nor another config file can loosen them.
_PRIVATE = (
    "--server.address=127.0.0.1",
    "--server.allowedHosts=localhost",
    "--server.allowedHosts=127.0.0.1",
    "--server.showEmailPrompt=false",
    "--server.fileWatcherType=none",
    "--browser.gatherUsageStats=false",
)


def app_file() -> Path:
    """Inside the package in a wheel, and at the top level in a checkout."""
    package = Path(__file__).parents[1]
    return next(path for path in (package / "site" / "app.py", package.parent / "app.py") if path.is_file())


def serve(dataset: Path | None, *, port: int | None, browser: bool) -> None:
    if dataset:
        if not (dataset := user_path(dataset)).exists():
            raise DatasetError(f"{dataset} is not a folder.")
        os.environ[DATASET_VARIABLE] = str(dataset)
    from streamlit.web.cli import main

    flags = [*_PRIVATE, *([f"--server.port={port}"] if port else []), *([] if browser else ["--server.headless=true"])]
    main(["run", str(app_file()), *flags], prog_name="streamlit")
