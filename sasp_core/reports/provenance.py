"""Where a report comes from, for a reviewer who wants to make it again."""

from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.metadata import version

from sasp_core.dataset.model import Dataset
from sasp_core.features.extract import OWN, Features
from sasp_core.features.hashing import hash_files
from sasp_core.features.weights import locate
from sasp_core.settings import Settings, options_of
from sasp_core.splits.existing import Existing
from sasp_core.storage.cache import digest
from sasp_core.words import counted, shell_command


def release() -> str:
    return f"SASP {version('sasp-audit')}"


def model_of(features: Features) -> str:
    if features.model_key == OWN:
        return "the user's own vectors"
    weights = locate(features.options.embedder, features.options.image_size)
    is_from_hub = weights.folder.parent.name == "snapshots"
    revision = f"revision {weights.folder.name[:12]}" if is_from_hub else f"digest {weights.key[:12]}"
    return f"{weights.name} ({revision}) at {weights.side} px"


def provenance(
    dataset: Dataset, flags: Sequence[str], command: Sequence[object] | None, features: Features | None = None
) -> dict[str, str]:
    """`flags` are the settings that differ from their defaults. There is no command for what only Python can hold."""
    is_in_memory = command is None or dataset.vectors or (dataset.listed and dataset.listed.is_frame)
    contents = digest(dataset.images, hash_files(dataset.paths), dataset.label_checksums)
    return {
        "Made by": release(),
        "Date": f"{datetime.now(UTC):%Y-%m-%d} (UTC)",
        **({"Embeddings": model_of(features)} if features else {}),
        "Settings": shell_command(flags) or "the defaults",
        "Dataset": f"{dataset.root.name}: {counted(len(dataset), 'image')}. Digest of files and labels: {contents}",
        "Command": "None: it was made from Python or on a page" if is_in_memory else shell_command(command or ()),
    }


def flags_of(command: str, settings: Settings) -> list[str]:
    """Those that this command takes."""
    return Settings.among(
        {name: text for name, text in settings.as_text().items() if name in options_of(command)}
    ).flags()


def of_existing(command: str, existing: Existing, more: Sequence[str] | None = ()) -> dict[str, str]:
    """Of a command that takes a dataset and a split. `more` are its own words, or None if there are none for it."""
    analysis, words = existing.analysis, existing.given.words
    flags, root = (
        flags_of(command, existing.settings),
        next(iter(analysis.dataset.roots.values()), analysis.dataset.root),
    )
    whole = None if words is None or more is None else ["sasp", command, root, *words, *flags, *more]
    return provenance(analysis.dataset, [*flags, *(more or ())], whole, analysis.features)
