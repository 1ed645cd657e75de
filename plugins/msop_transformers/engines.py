"""Compile a schema for one of Outlines' three engines. This runs in the process that `Compiler` starts."""

import json
from dataclasses import dataclass, replace
from typing import Any, Literal

from msop_harness.api import JSON, Unsupported
from msop_harness.schemas import DIALECTS, adapt

Engine = Literal["llguidance", "xgrammar", "outlines_core"]
# Compact JSON sends small models into loops, and unbounded white space lets any model run to the token limit.
WHITE_SPACE = {
    "llguidance": "one space after each colon and comma",
    "xgrammar": "one space after each colon and comma",
    "outlines_core": "at most one space between tokens",
}
ANY_JSON = r"""
root ::= space (object | list) "\n"?
value ::= object | list | string | number | "true" | "false" | "null"
object ::= "{" space (pair ("," space pair)* space)? "}"
pair ::= string " "? ":" space value
list ::= "[" space (value ("," space value)* space)? "]"
string ::= "\"" ([^"\\\x00-\x1f] | "\\" (["\\/bfnrt] | "u" [0-9a-fA-F]{4}))* "\""
number ::= "-"? ("0" | [1-9] [0-9]*) ("." [0-9]+)? ([eE] [-+]? [0-9]+)?
space ::= (" " | "\n" [ \t]{0,40})?
"""
"""The grammar of the decoding `json`, which stands in for a schema. It allows a list, as some tasks ask for one.

It also allows indenting. With no schema to force the key, a model that is denied its line break writes a senseless one.
"""
_GUIDANCE = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


@dataclass(frozen=True)
class Grammar:
    source: str
    """It is a schema for llguidance, EBNF for xgrammar, a regular expression for outlines_core, or `ANY_JSON`."""
    compiled: Any = None
    """Once the grammar is ready, this is an unused logits processor to copy. Before, it is outlines_core's index."""
    changes: tuple[str, ...] = ()
    unenforced: tuple[str, ...] = ()

    @property
    def details(self) -> dict[str, JSON]:
        """These facts are stored with each answer."""
        if self.source == ANY_JSON:
            return {"white_space": "at most a space, or a line break and its indent, between tokens"}
        return {"changes": list(self.changes), "unenforced": list(self.unenforced)}


def decodings(engine: Engine) -> tuple[str, ...]:
    """outlines_core has only regular expressions, which cannot hold JSON of any depth."""
    return ("free", "tool", "constrained") if engine == "outlines_core" else ("free", "json", "tool", "constrained")


class SchemaCompiler:
    def __init__(self, engine: Engine, tokenizer: dict[str, JSON]) -> None:
        """`tokenizer` holds the arguments of `AutoTokenizer.from_pretrained`. llguidance does without it."""
        self.engine = engine
        if engine != "llguidance":
            from transformers import AutoTokenizer

            self.backend = outlines_backend(engine, AutoTokenizer.from_pretrained(**tokenizer))

    def __call__(self, schema: JSON) -> Grammar:
        if schema == ANY_JSON:
            return Grammar(ANY_JSON)
        if self.engine == "llguidance":
            try:  # It refuses what it cannot enforce, so it can be given the original first.
                return _guidance({} if schema is True else schema)
            except (Unsupported, TypeError):
                pass
        adapted = adapt(schema, DIALECTS[self.engine])
        compile_ = {"llguidance": _guidance, "xgrammar": self._xgrammar, "outlines_core": self._outlines_core}
        return replace(compile_[self.engine](adapted.schema), changes=adapted.changes, unenforced=adapted.unenforced)

    def _xgrammar(self, schema: JSON) -> Grammar:
        import xgrammar

        grammar = xgrammar.Grammar.from_json_schema(
            json.dumps(schema, ensure_ascii=False), any_whitespace=False, separators=(", ", ": "), strict_mode=False
        )
        # This only proves that it compiles in time: sending the result takes longer than compiling it again.
        self.backend.grammar_compiler.compile_grammar(grammar)
        self.backend.grammar_compiler.clear_cache()
        return Grammar(str(grammar))

    def _outlines_core(self, schema: JSON) -> Grammar:
        from outlines_core.json_schema import build_regex_from_schema

        regex = build_regex_from_schema(json.dumps(schema), "[ ]?", 100)
        return Grammar(regex, self.backend.get_regex_logits_processor(regex).index)


def _guidance(schema: JSON) -> Grammar:
    import llguidance

    source = json.dumps(schema | {"x-guidance": _GUIDANCE})
    try:
        error = llguidance.LLMatcher.validate_grammar(llguidance.grammar_from("json_schema", source))
    except ValueError as refusal:
        error = str(refusal)
    if error:
        raise Unsupported(error)
    return Grammar(source)


def outlines_backend(engine: Engine, tokenizer: Any) -> Any:
    """Return Outlines' backend for `engine`, which converts the vocabulary and needs no weights."""
    from outlines import backends, models

    kinds: dict[str, Any] = {
        "llguidance": backends.LLGuidanceBackend,
        "xgrammar": backends.XGrammarBackend,
        "outlines_core": backends.OutlinesCoreBackend,
    }
    no_weights: Any = None
    return kinds[engine](models.Transformers(no_weights, tokenizer))
