"""The adapter: every released name whose job the core now does in another way. No other module knows the old ways."""

import inspect
import itertools
import weakref
from argparse import ArgumentParser
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from msop_harness.base.codec import JSON
from msop_harness.images.image import Image

from .backend import Capabilities
from .hooks import hookspec
from .note import Note
from .protocols import Ask
from .reply import Reply
from .request import Request, Response
from .sample import Sample

if TYPE_CHECKING:
    import click

# Backends with optional members, in place of `capabilities`.

_MEMBERS = {name: name for name in "identity concurrency local dialect preflight provider secrets inner".split()}
_MEMBERS["vet"] = "check_schema"


class AnyBackend:
    """Has `capabilities` and the optional members alike, whichever the backend was written with."""

    def __init__(self, backend: Any) -> None:
        self._backend = backend
        self._stack = AsyncExitStack()
        # `dir` leaves out what a wrapper only passes on from the backend within it.
        if "capabilities" in dir(backend) and isinstance(backend.capabilities, Capabilities):
            self.capabilities = backend.capabilities
        else:
            given = {new: getattr(backend, old) for old, new in _MEMBERS.items() if hasattr(backend, old)}
            self.capabilities = Capabilities(**given, batches=backend if hasattr(backend, "submit") else None)

    def __getattr__(self, name: str) -> Any:
        member = getattr(self.capabilities, _MEMBERS[name]) if name in _MEMBERS else None
        return getattr(self._backend, name) if member is None else member

    async def __aenter__(self) -> Self:
        if hasattr(self._backend, "__aenter__"):
            await self._stack.enter_async_context(self._backend)
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._stack.aclose()

    async def generate(self, request: Request) -> Response:
        response: Response = await self._backend.generate(request)
        return response


# Strategies with `request`, in place of `solve`.


class OneCall:
    """Gives `solve` to a strategy that has `request`. All decodings and repeats of a sample share its one request."""

    def __init__(self, strategy: Any) -> None:
        self._strategy = strategy
        self._made: dict[int, Request] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._strategy, name)

    def request(self, sample: Sample) -> Request:
        made: Request = self._strategy.request(sample)
        return made

    def shared_request(self, sample: Sample) -> Request:
        if id(sample) not in self._made:
            made = self.request(sample)
            self._made[id(sample)] = Request(made.messages, retrieved=made.retrieved, notes=made.notes)
            weakref.finalize(sample, self._made.pop, id(sample))
        return self._made[id(sample)]

    async def solve(self, sample: Sample, ask: Ask) -> Reply:
        return await ask(self.shared_request(sample))


def as_solver(strategy: Any) -> Any:
    solves = "solve" in dir(strategy) and inspect.iscoroutinefunction(strategy.solve)
    return strategy if solves or not hasattr(strategy, "request") else OneCall(strategy)


# `Retrieved` and the columns `labelling` and `labelled_by`, in place of notes; and their keys in a run folder.

_RETRIEVED, _LABELLING = "retrieved_category", "labelling"
_LABELLINGS = ("model-labelled", "reviewed")
_OWN_LABELS = (
    "this model wrote the labels of {samples} samples, so its scores are likely too high. "
    "Compare it on labels that another model wrote, or that people corrected."
)


@dataclass(frozen=True)
class Retrieved:
    """A `train` sample that a strategy found, for `Request.retrieved`. New code gives a `Note`."""

    id: str
    similarity: float
    by: str
    """What was compared, such as `image`."""
    category: str | None = None
    shown: tuple[Image, ...] | None = None
    """Its images, if it became an example. The first example's category counts as the one that was retrieved."""


def request_notes(request: Request) -> list[Note]:
    if not request.retrieved:
        return []
    category = next((each.category for each in request.retrieved if each.shown is not None), None)
    table = [
        {"id": each.id, "similarity": each.similarity, "by": each.by, "category": each.category}
        | {"example": each.shown is not None, "images": each.shown or ()}
        for each in request.retrieved
    ]
    return [Note(_RETRIEVED, category, table, guesses_category=True)]


def metadata_notes(metadata: Mapping[str, JSON]) -> list[Note]:
    value, authors = metadata.get(_LABELLING), metadata.get("labelled_by") or []
    if value not in _LABELLINGS and not authors:
        return []
    warned = authors if isinstance(authors, list) else [authors]
    return [Note(_LABELLING, value if value in _LABELLINGS else None, warning=_OWN_LABELS, warned=warned)]


def from_format_1(line: dict[str, JSON], model: str) -> dict[str, JSON]:
    """A line of samples.jsonl as format 2 has it. Format 1 kept no list of calls."""
    notes: list[JSON] = [
        {"name": note.name, "value": note.value, "warning": note.warning if model in note.warned else None}
        for note in metadata_notes(line["metadata"])
    ]
    if found := line.get("retrieved"):
        notes += [
            {"name": _RETRIEVED, "value": found["category"], "right": found["right"], "table": found["neighbours"]}
        ]
    return {"weights": line.pop("at_stake", {}), "notes": notes, "calls": []} | line


def line_keys(notes: Iterable[Any]) -> dict[str, JSON]:
    found = next((note for note in notes if note.name == _RETRIEVED), None)
    return {"retrieved": {"category": found.value, "right": found.right, "neighbours": found.table}} if found else {}


def row_keys(notes: Mapping[str, Any]) -> dict[str, JSON]:
    keys = {}
    if (found := notes.get(_RETRIEVED)) and found.right:
        keys[_RETRIEVED] = found.right.model_dump(exclude_unset=True)
    if found := notes.get(_LABELLING):
        keys[_LABELLING] = {kind: found.values.get(kind, 0) for kind in _LABELLINGS} | {
            "own": sum(found.warnings.values())
        }
    return keys


def flat_keys(notes: Mapping[str, Any]) -> dict[str, JSON]:
    return {f"labels_{kind.replace('-', '_')}": n for kind, n in row_keys(notes).get(_LABELLING, {}).items()}


# Commands for argparse, in place of click.


@hookspec
def msop_commands() -> Mapping[str, Callable[[ArgumentParser], None]]:
    """Commands, by their words, such as `data prepare so_bench`. New code implements `msop_cli`.

    Each function adds its arguments to the parser and calls `parser.set_defaults(handler=...)`. The handler takes the
    parsed arguments and the `Context`, and returns the exit status. `--data-dir` and `--cache-dir` are added for it.
    """
    raise NotImplementedError


def click_command(words: str, configure: Callable[[ArgumentParser], None]) -> "click.Command":
    """The command within its groups. It leaves all its arguments to argparse."""
    import click

    summary = (configure.__doc__ or "").strip().partition("\n")[0]

    class Parser(ArgumentParser):
        def error(self, message: str) -> Any:
            raise click.UsageError(message, click.get_current_context())

    class Unparsed(click.Command):
        def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
            ctx.args = args
            return args

    @click.pass_context
    def call(ctx: click.Context) -> object:
        configure(parser := Parser(ctx.command_path, description=summary, allow_abbrev=False))
        parser.add_argument("--cache-dir", metavar="DIR", help="cached answers")
        parser.add_argument("--data-dir", metavar="DIR", help="benchmarks' data")
        arguments = parser.parse_args(ctx.args)
        return arguments.handler(arguments, type(ctx.obj)(arguments.cache_dir, arguments.data_dir))

    *groups, name = words.split()
    command: click.Command = Unparsed(name, callback=call, help=summary)
    for group in reversed(groups):
        command = click.Group(group, [command])
    return command


def click_arguments(arguments: Sequence[str]) -> list[str]:
    """`--domain a b` becomes `--domain a,b`, as a click option takes a fixed number of values."""
    if list(arguments[:3]) != ["data", "prepare", "so_bench"]:
        return list(arguments)
    words: list[str] = []
    for is_flag, group in itertools.groupby(arguments, lambda word: word.startswith("-")):
        run = list(group)
        words += [",".join(run)] if not is_flag and words[-1:] == ["--domain"] else run
    return words
