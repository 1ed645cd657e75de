"""The project as a user installs it, in a clean environment outside the checkout. `tox -e packaging` runs these."""

import subprocess
import sys
import venv

import pytest

from support import ROOT

pytestmark = pytest.mark.packaging


def output(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_the_demo_and_a_third_party_plugin_run_with_no_torch(work, mock, way):
    venv.create("env", with_pip=True)
    requirement = f"msop-harness[openai] @ git+file://localhost{ROOT}"
    if way == "wheel":
        output(sys.executable, "-m", "build", "--outdir", "dist", ROOT)
        requirement = f"{next(work.path.glob('dist/*.whl'))}[openai]"
    output("env/bin/pip", "install", "--quiet", requirement)
    output("env/bin/pip", "install", "--quiet", "--no-deps", ROOT / "plugins/example")
    assert "torch" not in output("env/bin/pip", "list")
    mock.script = lambda text: "{}"
    assert "schema_valid" in output("env/bin/msop-harness", "run", "--tasks", "demo", "--model", mock.model)
    assert "75.0" in output("env/bin/msop-harness", "run", "--tasks", "parcels", "--model", "lines:baseline")
    assert len(mock.calls) == 12
