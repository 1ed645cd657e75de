"""Find the items that two answers' lists have in common. `pair_lists` describes how."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from rapidfuzz.distance import Indel

from msop_harness.base.codec import JSON
from msop_harness.base.paths import ROOT
from msop_harness.scoring.values.checks import oversized_list
from msop_harness.scoring.values.kinds import Kind
from msop_harness.scoring.values.value_tree import Node, Scope, tree

from .alignment import align
from .for_extraction import partners

_LEAST_SHARED = 0.5
_LEAST_LIKENESS = 0.6
_COMPARED_CHARACTERS = 2000
_EMPTY = Node("value", {}, size=1, value="")
"""It stands for every item that holds no value, such as null or `{}`, so that these pair with each other."""


def same_items(first: Sequence[JSON], second: Sequence[JSON], kinds: Mapping[str, object], path: str) -> dict[int, int]:
    """The result maps indices in the first list to indices in the second."""
    scope = Scope({}, (), _for_any_spelling(kinds, path), path).beneath(None)
    first_nodes, second_nodes = _nodes(first, scope), _nodes(second, scope)
    pairs = _equal_in_order(first_nodes, second_nodes)
    rows = sorted(set(range(len(first))) - pairs.keys())
    columns = sorted(set(range(len(second))) - set(pairs.values()))
    for row, column in _candidates([first_nodes[i] for i in rows], [second_nodes[j] for j in columns]):
        i, j = rows[row], columns[column]
        if _are_alike(first_nodes[i], second_nodes[j]):
            pairs[i] = j
    return pairs


def _for_any_spelling(kinds: Mapping[str, object], path: str) -> dict[str, Kind]:
    """Both lists are answers, so neither is held to the schema's type or spelling. Choices pair as text."""
    return {
        each: replace(kind, types=None, spelling=None)
        for each, kind in kinds.items()
        if isinstance(kind, Kind) and kind.name != "choice" and (path == ROOT or each.startswith(path))
    }


def _nodes(items: Sequence[JSON], scope: Scope) -> list[Node]:
    return [tree(item, scope, item=True) or _EMPTY for item in items]


def _equal_in_order(first: list[Node], second: list[Node]) -> dict[int, int]:
    edits = Indel.editops([node.form for node in first], [node.form for node in second])
    return {block.a + n: block.b + n for block in edits.as_matching_blocks() for n in range(block.size)}


def _candidates(first: list[Node], second: list[Node]) -> list[tuple[int, int]]:
    """The shorter list takes the target's part, as only that one has a limit."""
    if len(first) > len(second):
        return [(i, j) for j, i in _candidates(second, first)]
    if _is_too_large(first):
        return [(i, i) for i in range(len(first))]
    return list(partners(first, second).items())


def _is_too_large(items: list[Node]) -> bool:
    return oversized_list([item.value for item in items], {}, paired=True) is not None


def _are_alike(first: Node, second: Node) -> bool:
    likeness = Indel.normalized_similarity(first.text[:_COMPARED_CHARACTERS], second.text[:_COMPARED_CHARACTERS])
    if likeness >= _LEAST_LIKENESS:
        return True
    if _is_too_large([first]):
        return False
    shared = sum(value.matched for value in align(first, second).values)
    return shared >= _LEAST_SHARED * max(first.size, second.size)
