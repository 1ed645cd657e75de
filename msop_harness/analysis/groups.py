"""A group of tasks, such as a benchmark's domains, gets rows of its own over all their answers."""

from collections.abc import Sequence

from msop_harness.base.codec import digest
from msop_harness.store.results import Data, Row

from .row_scores import RowScores


def with_groups(scores: Sequence[RowScores]) -> list[RowScores]:
    """After a group's last task, add a row of the group for each way in which all its tasks were asked."""
    parts: dict[tuple[str, ...], list[RowScores]] = {}
    last = {}
    for index, each in enumerate(scores):
        if (group := each.row.group) and not each.row.stopped_early:
            parts.setdefault((group.name, each.row.model, each.row.strategy, each.row.decoding), []).append(each)
            last[group.name] = index
    rows = []
    for index, each in enumerate(scores):
        rows.append(each)
        for (name, *_), members in parts.items():
            if last[name] == index and _is_whole([member.row for member in members]):
                rows.append(RowScores.of_group(_group_row(name, [member.row for member in members]), members))
    return rows


def _is_whole(members: list[Row]) -> bool:
    wanted = sorted(members[0].group.members) if members[0].group else []
    return (
        all(each.scoring == members[0].scoring for each in members) and sorted(each.task for each in members) == wanted
    )


def _group_row(name: str, members: list[Row]) -> Row:
    members = sorted(members, key=lambda member: member.task)
    shared = {"model", "strategy", "decoding", "repeats", "local", "scoring", "model_identity"}
    return Row(
        **members[0].model_dump(include=shared, exclude_unset=True),
        task=name,
        folder=members[0].folder,
        members=[member.task for member in members],
        task_version="/".join(str(member.task_version) for member in members),
        data=Data(digest=digest([member.data.digest for member in members])[:16]),
        shards=next((member.shards for member in members if member.shards), []),
        missing=sum(member.missing for member in members),
        resolved_task={key: value for key, value in members[0].resolved_task.items() if key == "report"},
    )
