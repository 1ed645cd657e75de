"""Print each dependency in pyproject.toml pinned at its lower bound, for `tox -e lowest`."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
extras = [each for name, extra in project["optional-dependencies"].items() if name != "vllm" for each in extra]
extras = [each for each in extras if not each.startswith(project["name"])]
print("\n".join(re.sub(r">=([\d.]+).*", r"==\1", each) for each in project["dependencies"] + extras))
