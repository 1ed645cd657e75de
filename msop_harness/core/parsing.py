"""Find the JSON in a model's text. Nothing is repaired, and the time is linear in the text's length."""

import json
import re
from dataclasses import dataclass
from decimal import Decimal
from typing import NoReturn

from msop_harness.base.codec import MAX_DEPTH, is_deeper

from .score import Answer

MAX_CHARACTERS = 2_000_000
_TAGS = ("think", "thinking", "thought", "thoughts", "reasoning", "scratchpad", "seed:think", "mm:think")
_THOUGHTS = {f"<{tag}>": f"</{tag}>" for tag in _TAGS} | {
    "[think]": "[/think]",
    "\u25c1think\u25b7": "\u25c1/think\u25b7",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|start_thinking|>": "<|end_thinking|>",
    "<|inner_prefix|>": "<|inner_suffix|>",
    "<|channel|>analysis": "<|channel|>final",
    "<|channel>thought": "<channel|>",
    "<unused94>": "<unused95>",
}
"""The marks around reasoning. A chat template may have written the first, so the second counts alone too."""
_PREAMBLES = {
    re.compile(r"\s*+analysis(?=[A-Z]|.*assistantfinal)", re.DOTALL): "assistantfinal",
    re.compile(r"\s*+Here(?: is|'s) my thought process:"): "my response:",
    re.compile(r"\s*+Here are my reasoning steps:"): "[BEGIN FINAL RESPONSE]",
}
"""Marks that are plain words, and so count only where a text starts with them."""
_THOUGHT = f"(?ai:{'|'.join(map(re.escape, _THOUGHTS))})"
_THOUGHT_END = f"(?ai:{'|'.join(map(re.escape, _THOUGHTS.values()))})" + r"(?:<\|message\|>)?"
_END_OF = {start: re.compile(re.escape(end) + r"(?:<\|message\|>)?", re.IGNORECASE) for start, end in _THOUGHTS.items()}
# A bracket opens a value, sound or broken, only if what follows could be one: "[see below" is prose.
_OPENING = r"""\{(?=\s*+(?:["'}\u201c/]|[\w$-]++\s*+:))|\[(?=\s*+(?:[-\d"'\[\]{/.]|(?i:true|false|null|none|nan)\b))"""
_ANSWER = r"(?ai:<answer>|<final_answer>|<\|begin_of_box\|>|<\|begin_of_solution\|>)"
_ANSWER_END = r"(?ai:</answer>|</final_answer>|<\|end_of_box\|>|<\|end_of_solution\|>)"
_LANDMARK = re.compile(
    rf"(?=[`<\[{{\u25c1])(?:(?P<fence>```+)|(?P<thought>{_THOUGHT})|(?P<thought_end>{_THOUGHT_END})"
    rf"|(?P<answer>{_ANSWER})|(?P<answer_end>{_ANSWER_END})|{_OPENING})"
)
_STARTS_A_VALUE = re.compile(rf"\s*+(?:```++\w*+\s*+)?(?:{_OPENING})")
_IN_VALUE = re.compile(
    rf'"(?:[^"\\\n]++|\\.)*+(?:"|(?=\n)|$)|(?=[<\[\u25c1])(?P<end_mark>{_THOUGHT_END}|{_ANSWER_END}|{_ANSWER})'
    r"|[\[\]{}]|```"
)
_FENCED = re.compile(r"(?:[A-Za-z][\w+-]*+(?=\s*+[^\s`]))?+\s*+")
_SCALAR = re.compile(r'"(?:[^"\\\n]++|\\.)*+"|[-+.\w]++')
_MARKED_SCALAR = re.compile(rf"\s*+({_SCALAR.pattern})\s*+{_ANSWER_END}")
_FENCE_END = re.compile(r"\s*+```+")


def extract(text: str) -> Answer:
    """Read the whole text if it is JSON. Else take, after any reasoning, the last fenced or the longest bare value.

    If the model marked its answer, as with `<answer>`, a value within those marks wins over all others.
    """
    if len(text) > MAX_CHARACTERS:
        return Answer(text)
    if whole := _parse(text):
        return Answer(text, parsed=True, value=whole[0], bare=True)
    found = _search(text)
    return Answer(text, parsed=True, value=found[0]) if found else Answer(text)


def without_reasoning(text: str) -> str:
    """The part of a model's text in which `parse_answer` looks for JSON. Reasoning that never ends runs to the end."""
    kept: list[str] = []
    position = start = _after_preamble(text)
    while mark := _LANDMARK.search(text, position):
        if mark["thought"]:
            kept.append(text[start : mark.start()])
            position = start = _thought_end(text, mark)
        elif mark["thought_end"]:
            kept, position, start = [], mark.end(), mark.end()
        else:
            is_value = not (mark["fence"] or mark["answer"] or mark["answer_end"])
            position = _value_end(text, mark.start()) if is_value else mark.end()
    return "".join(kept) + text[start:]


def _thought_end(text: str, mark: re.Match[str]) -> int:
    close = _END_OF[mark["thought"].lower()].search(text, mark.end())
    return close.end() if close else len(text)


@dataclass
class _Candidates:
    """The values in one stretch of text. The last fenced one is chosen, or else the longest bare one."""

    start: int
    fenced: tuple[object] | None = None
    longest: tuple[object] | None = None
    length: int = 0

    @property
    def chosen(self) -> tuple[object] | None:
        return self.fenced or self.longest


def _search(text: str) -> tuple[object] | None:
    position = _after_preamble(text)
    whole = _Candidates(position)
    marked: list[_Candidates] = []  # One for each stretch that the model marked as its answer.
    in_fence = in_marks = False
    while mark := _LANDMARK.search(text, position):
        position = mark.end()
        stretches = [whole, marked[-1]] if in_marks else [whole]
        if mark["thought"] or mark["thought_end"]:
            if mark["thought"]:
                position = _thought_end(text, mark)
            if not (mark["thought"] and whole.chosen):  # A block that follows an answer does not undo it.
                whole, marked, in_fence, in_marks = _Candidates(position), [], False, False
        elif mark["answer"]:
            marked.append(_Candidates(position))
            in_marks, in_fence = True, False
        elif mark["answer_end"]:
            in_marks = False
        elif mark["fence"]:
            in_fence = not in_fence
            if in_fence and (block := _fenced_value(text, position)):
                (value, position), in_fence = block, False
                for each in stretches:
                    each.fenced = value
        else:
            position = _value_end(text, mark.start())
            length = position - mark.start()
            if length > stretches[-1].length and (bare := _parse(text[mark.start() : position])):
                for each in stretches:
                    if length > each.length:
                        each.longest, each.length = bare, length
    if whole.start and (found := _parse(text[whole.start :])):
        return found
    for each in reversed(marked):
        if each.chosen or _STARTS_A_VALUE.match(text, each.start):  # A draft does not stand in for a broken answer.
            return each.chosen
    return whole.chosen or (_marked_scalar(text, marked[-1].start) if marked else None)


def _marked_scalar(text: str, start: int) -> tuple[object] | None:
    found = _MARKED_SCALAR.match(text, start)
    return _parse(found[1]) if found else None


def _after_preamble(text: str) -> int:
    for start, end in _PREAMBLES.items():
        if start.match(text):
            return len(text) if (close := text.find(end)) < 0 else close + len(end)
    return 0


def _fenced_value(text: str, position: int) -> tuple[tuple[object], int] | None:
    start = header.end() if (header := _FENCED.match(text, position)) else position
    if text.startswith(("{", "["), start):
        end = _value_end(text, start)
    else:
        end = scalar.end() if (scalar := _SCALAR.match(text, start)) else start
    close = _FENCE_END.match(text, end)
    value = _parse(text[start:end]) if close else None
    return (value, close.end()) if value and close else None


def _value_end(text: str, start: int) -> int:
    """Where the value at `start` closes. One that never does runs to the next fence or mark, or to the end."""
    depth = 0
    for token in _IN_VALUE.finditer(text, start):
        first = text[token.start()]
        if first == "`" or token["end_mark"]:
            return token.start()
        if first in "[{":
            depth += 1
        elif first in "]}":
            depth -= 1
        if depth == 0:
            return token.end()
    return len(text)


def _parse(text: str) -> tuple[object] | None:
    """The value is returned in a tuple, since null is a value too."""
    try:
        value = _DECODER.decode(text.strip().removeprefix("\ufeff"))
    except (ValueError, ArithmeticError, RecursionError):
        return None
    return None if text.count("[") + text.count("{") > MAX_DEPTH and is_deeper(value, MAX_DEPTH) else (value,)


def _real(text: str) -> float | Decimal:
    number = float(text)
    return number if 1e-300 < abs(number) < 2**53 or not Decimal(text) else Decimal(text)


def _whole(text: str) -> int | Decimal:
    return int(text) if len(text) < 4000 else Decimal(text)


def _refuse(text: str) -> NoReturn:
    raise ValueError(text)


_DECODER = json.JSONDecoder(parse_float=_real, parse_int=_whole, parse_constant=_refuse)
