"""The images that a user means by a fold's name, or by one side of a round."""

from sasp_core.errors import SplitError
from sasp_core.rows import Rows
from sasp_core.splits.model import Partition


def rows_of_part(partition: Partition, part: str, round: str | int | None) -> Rows:
    """A round goes by the fold that it validates on, or by its place among the rounds, from 0."""
    rounds = partition.rounds()
    names = ", ".join(one.name for one in rounds)
    if round is None and part in partition.fold_names:
        return partition.rows(part)
    if round is None and len(rounds) > 1:
        raise SplitError(
            f"This split has no fold {part!r}. Name one of {', '.join(partition.fold_names)}, or else 'train' or 'val' "
            f"with a round, as in round={rounds[0].name!r}."
        )
    if not isinstance(round, str | None) and round not in range(len(rounds)):
        raise SplitError(f"This split has no round {round}. Count from 0 to {len(rounds) - 1}, or name one of {names}.")
    parts = (partition.round(round) if isinstance(round, str) else rounds[round or 0]).parts
    if part not in parts:
        raise SplitError(f"That round has no part {part!r}. Choose from: {', '.join(parts)}.")
    return parts[part]
