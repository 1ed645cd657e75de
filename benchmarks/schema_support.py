"""How many of a folder's schemas each dialect and engine takes: `python benchmarks/schema_support.py FOLDER`."""

import json
import sys
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from msop_harness.api import Unsupported
from msop_harness.schemas import DIALECTS, adapt
from msop_transformers.compiler import Compiler
from msop_transformers.settings import LocalSettings
from msop_transformers.weights import ALIASES, Weights

COMPILE_SECONDS = 2


def count(name: str, take: Callable[[Any], Any], schemas: list[Any]) -> None:
    counts, reasons = Counter(unchanged=0, reshaped=0, loosened=0, refused=0), Counter[str]()
    for schema in schemas:
        try:
            result = take(schema)
            counts["loosened" if result.unenforced else "reshaped" if result.changes else "unchanged"] += 1
        except Unsupported as error:
            counts["refused"] += 1
            reasons["".join(c for c in str(error).partition("schema: ")[2][:50] if not c.isdigit())] += 1
    print(f"| {name} |", *(f"{n} |" for n in counts.values()), reasons.most_common(4), flush=True)


def main(folder: str, *engines: Any) -> None:
    schemas = [json.loads(path.read_bytes()) for path in sorted(Path(folder).glob("*.json"))]
    print("| | unchanged | adapted, all enforced | adapted, some keywords unenforced | not at all |")
    for name in ("openai", "openai-fine-tuned", "anthropic", "anthropic-5.5", "gemini"):
        count(name, partial(adapt, dialect=DIALECTS[name]), schemas)
    for engine in engines or ("llguidance", "xgrammar", "outlines_core"):
        settings = LocalSettings(engine=engine, compile_seconds=COMPILE_SECONDS)
        with closing(Compiler.for_model(Weights(ALIASES["smolvlm"][0], "main", False), settings)) as compiler:
            count(engine, compiler.compile, schemas)


if __name__ == "__main__":
    main(*sys.argv[1:])
