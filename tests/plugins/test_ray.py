"""Real Ray, on loopback."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support.providers import number_in, right_answer
from support.workspace import ended, wait_until

pytest.importorskip("ray")

WORKER = """
import asyncio, json, os, re

class Worker:
    '''It answers from the image's pixels, and tells which process did.'''
    concurrency = 2
    def __init__(self, spec, context): self.identity = {}
    async def generate(self, request):
        number = int(re.search(r"sample (\\d+)", request.messages[0].text)[1])
        if number == 3:
            raise Unsupported("not this one")
        while number > 12 and not Path(os.environ["GO"]).exists():
            Path(os.environ["GO"]).with_name(f"{os.getppid()}.node").touch()
            await asyncio.sleep(0.05)
        await asyncio.sleep(0.05)
        answer = {"n": number if number % 4 else request.images[0].open().width}
        return Response(json.dumps(answer), details={"node": os.getppid()})

@hookimpl
def msop_backends(): return {"worker": Worker}
"""
NODES = """
import sys, ray.cluster_utils
cluster = ray.cluster_utils.Cluster()
small = {"object_store_memory": 10**8, "node_ip_address": "127.0.0.1"}
cluster.add_node(num_cpus=1, include_dashboard=False, **small)
second = cluster.add_node(num_cpus=1, **small)
cluster.wait_for_nodes()
print(cluster.address, second.all_processes["raylet"][0].process.pid, flush=True)
sys.stdin.read()
cluster.shutdown()
"""


def test_replicas_share_the_inner_model_s_cache_and_a_cached_run_starts_no_ray(work, mock):
    mock.script = lambda text: mock.error(400, "too odd") if number_in(text) == 5 else right_answer(text)
    task = work.task(8)
    work.run(task, mock.model, "--limit", 2)
    flags = ("run", "--tasks", task, "--model", f"ray:{mock.model},replicas=2", "--output", "out")
    result = ended(work.spawn(*flags))
    result.folder = Path("out")
    assert result.status == 1 and "Traceback" not in result.err, result.err
    assert [line["cached"] for line in result.lines] == [True] * 2 + [False] * 6 and len(mock.taken()) == 8
    assert "too odd" in result.lines[5]["error"] and result.value("full_match") == 1
    cached = work.run(task, f"ray:{mock.model},replicas=5", "--limit", 5)
    assert cached.status == 0 and "Ray" not in cached.err
    assert work.run(task, mock.model, "--limit", 5).status == 0 and not mock.calls


def test_two_nodes_of_which_one_is_killed_give_the_scores_of_one_process(work, install, monkeypatch):
    """The nodes work in another folder, so they cannot open the task's images by their paths."""
    install("worker", WORKER)
    variables = {"PYTHONPATH": str(work.path / "site"), "GO": str(work.path / "go"), "RAY_USAGE_STATS_ENABLED": "0"}
    for name, value in (variables | {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}).items():
        monkeypatch.setenv(name, value)
    task = work.task(40)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", NODES], cwd="site", **pipes) as nodes:
        address, second = nodes.stdout.readline().split()
        model = f"ray:worker:w,replicas=2,cpus=1,address={address}"
        run = work.spawn("run", "--tasks", task, "--model", model, "--output", "out")
        try:
            wait_until(lambda: Path(f"{second}.node").exists() or run.poll() is not None, 120)
            os.kill(int(second), signal.SIGKILL)
            assert any("A replica died" in line for line in run.stderr)
            Path("go").touch()
            result = ended(run)
        finally:
            run.kill()
    result.folder = Path("out")
    single = work.run(task, "worker:w", "--cache-dir", "other")
    assert result.status == single.status == 0, result.err
    assert result.rows[0]["metrics"] == single.rows[0]["metrics"] and 0 < single.value("full_match") < 1
    outcomes = [[(line["id"], line["status"], line["generation"]) for line in each.lines] for each in (result, single)]
    assert outcomes[0] == outcomes[1]
    assert all(line["details"]["node"] != int(second) for line in result.lines[13:])


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ("ray:qwen", "as in ray:vllm:qwen"),
        ("ray:openai:m,replica=2", "Did you mean 'replicas'"),
        ("ray:openai:m,replicas=0", "replicas"),
        ("ray:openai:m", "OPENAI_API_KEY"),
    ],
)
def test_a_wrong_model_is_refused_before_ray_starts(work, model, words):
    result = work.run(work.task(), model)
    assert result.status == 2 and words in result.err and "Starting Ray" not in result.err


def test_an_address_that_is_no_ray_s_stops_the_model(work, mock):
    result = ended(work.spawn("run", "--tasks", work.task(), "--model", f"ray:{mock.model},address=127.0.0.1:none"))
    assert result.status == 1 and "Check `ray status`" in result.err and "Traceback" not in result.err
