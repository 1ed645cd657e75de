"""Kill one long run 50 times at random moments, and compare its end with an unbroken run's."""

import json
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import HARNESS, ROOT

sys.path.append(str(ROOT / "tests"))
from support.providers import Chat, number_in
from support.workspace import write_lines

SAMPLES, KILLS, IN_FLIGHT = 2000, 50, 8


def answer(text: str) -> str:
    time.sleep(0.05)
    return json.dumps({"n": number_in(text) * (number_in(text) % 3 > 0)})


def main(folder: Path) -> None:
    write_lines(folder / "t.jsonl", [{"id": n, "text": f"sample {n}", "target": {"n": n}} for n in range(SAMPLES)])
    (folder / "t.yaml").write_text("task: t\ndataset: {path: t.jsonl}\nschema: {type: object}")
    draw = random.Random(0)
    with Chat() as server:
        server.script = answer

        def start(name: str) -> subprocess.Popen[bytes]:
            flags = f"run --tasks t.yaml --concurrency {IN_FLIGHT} --cache-dir {name}-cache --output {name} --model"
            return subprocess.Popen(
                [*HARNESS, *flags.split(), server.model], cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
            )

        start("unbroken").communicate()
        server.taken()
        tracebacks = 0
        for kill in range(KILLS):
            before, process = len(server.calls), start("killed")
            # Most kills fall among the requests; one in five falls in the start-up.
            while kill % 5 and len(server.calls) == before and process.poll() is None:
                time.sleep(0.005)
            time.sleep(draw.uniform(0, 0.4) if kill % 5 else draw.uniform(0.2, 1.5))
            assert process.poll() is None, "the run ended before it was killed"
            process.send_signal(draw.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGINT, signal.SIGTERM]))
            tracebacks += b"Traceback" in process.communicate()[1]
        start("killed").communicate()
    scores = [
        json.loads((folder / name / "results.json").read_bytes())["results"][0]["metrics"]
        for name in ("unbroken", "killed")
    ]
    print(f"the same scores: {scores[0] == scores[1]}; tracebacks: {tracebacks}")
    print(f"repeated requests: {len(server.calls) - SAMPLES}, of at most {KILLS * IN_FLIGHT} in flight at the kills")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
