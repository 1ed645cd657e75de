"""The wording of the prompt: the authors' where the user has it, else ours."""

import ast
import hashlib
import json
import string
from dataclasses import dataclass
from pathlib import Path

from msop_harness.api import JSON, InputError, Prompt

from .facts import SCRIPT

_OWN_SYSTEM = """\
You read an image and report what the user asks about it as JSON that validates against a given JSON Schema.
Report only what the image supports. Reply with exactly one fenced ```json block.

When the schema requires a value that the image does not give, put in a placeholder. Take the first that applies:
1. the schema's `default`;
2. its `const`, or the first value of its `enum`;
3. for a date or a time, 1970-01-01 at 00:00:00, in the format that is asked for;
4. for any other string, "#", repeated until it reaches `minLength`;
5. for a number, 0, or the allowed number that is nearest to 0;
6. for a boolean, false;
7. for an array, `minItems` placeholder items."""
_OWN_USER = "JSON Schema:\n{schema_json}\n\nRequest: {user_intent}"


@dataclass(frozen=True)
class Wording:
    system: str
    user: str
    origin: str

    @property
    def recorded(self) -> str:
        return f"{self.origin} ({hashlib.sha256((self.system + self.user).encode()).hexdigest()[:12]})"

    def prompt(self, schema: JSON, intent: str) -> Prompt:
        """The authors' script escapes every character of the schema that is not ASCII."""
        written = json.dumps(schema, ensure_ascii=self.origin == "official")
        return Prompt(self.user.format(schema_json=written, user_intent=intent), self.system)


def find_wording(folder: Path, choice: str) -> Wording:
    """Look for the script in the data folder, and above it, as in the official checkout."""
    places = (folder, folder.resolve().parent, folder.resolve().parent / "scripts")
    script = next((place / SCRIPT for place in places if (place / SCRIPT).is_file()), None)
    if script and choice != "own":
        return _official(script)
    if choice == "official":
        raise InputError(f"{folder / SCRIPT} is missing. `msop-harness data prepare so_bench` fetches it.")
    return Wording(_OWN_SYSTEM, _OWN_USER, "own")


def _official(script: Path) -> Wording:
    """The script is parsed, never run."""
    try:
        assigned = {
            target.id: node.value
            for node in ast.parse(script.read_bytes()).body
            if isinstance(node, ast.Assign | ast.AnnAssign)
            for target in (node.targets if isinstance(node, ast.Assign) else [node.target])
            if isinstance(target, ast.Name)
        }
        system, user = _text(assigned["_SYSTEM_PROMPT"]), _text(assigned["_USER_PROMPT"])
        fields = {name for _, name, _, _ in string.Formatter().parse(user) if name is not None}
        if fields != {"schema_json", "user_intent"}:
            raise ValueError("its fields are not schema_json and user_intent")
    except (SyntaxError, ValueError, KeyError) as error:
        raise InputError(
            f"{script}: _SYSTEM_PROMPT and _USER_PROMPT cannot be read from it ({error}). Delete it and run "
            "`msop-harness data prepare so_bench`, or use our wording with --set dataset.prompt=own"
        ) from None
    return Wording(system, user, "official")


def _text(node: ast.expr | None) -> str:
    match node:
        case ast.Constant(value=str(text)):
            return text
        case ast.Call(func=ast.Attribute(value=inner, attr="strip" | "lstrip" | "rstrip" as method), args=[]):
            return str(getattr(_text(inner), method)())
    raise ValueError("a prompt is not a plain string")
