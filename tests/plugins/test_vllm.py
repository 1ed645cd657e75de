"""A real engine, on whatever device it was built for. `tox -e vllm` runs these; add `-- -k short` for a few."""

import asyncio
import json
import multiprocessing
import os
import socket
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest

from msop_harness.api import SampleFailed, Unsupported
from msop_harness.registry.registry import Registry
from msop_harness.testing import check_backend, make_context
from support.hosts import SO_BENCH_IMAGES, lay_out, picture, so_bench_label
from support.local import TEXT, TOOL_TEMPLATE, VISION, answers, ask, load
from support.workspace import SCHEMA, Outcome, wait_until

pytestmark = pytest.mark.vllm
SMALL = ",max_model_len=1024,enforce_eager=true,max_num_seqs=4,dtype=float32,max_tokens=48"


def run(work, *arguments):
    process = work.spawn("run", *arguments, "--output", "out")
    out, err = process.communicate(timeout=1800)  # On a busy CPU, each engine takes minutes to start.
    return Outcome(process.returncode, out, err, Path("out"))


@pytest.fixture(scope="module")
def cramped(tmp_path_factory):
    """An engine whose memory holds a fraction of the model's 8,192 tokens, its loop, and that loop's longest stall."""
    import transformers

    transformers.AutoModelForCausalLM.from_pretrained(TEXT).save_pretrained(folder := tmp_path_factory.mktemp("model"))
    transformers.AutoTokenizer.from_pretrained(TEXT, chat_template=TOOL_TEMPLATE).save_pretrained(folder)
    settings = "dtype=float32,enforce_eager=true,block_size=32,num_gpu_blocks_override=9,logprobs=true"
    backend = Registry(folder / ".cache").backend(f"vllm:{folder},{settings}")
    backend.capabilities.preflight()

    async def start():
        starting, stalls = asyncio.create_task(backend.__aenter__()), []
        while not starting.done():
            began = time.monotonic()
            await asyncio.sleep(0.05)
            stalls.append(time.monotonic() - began)
        await starting
        return max(stalls) / sum(stalls)

    with asyncio.Runner() as loop:
        yield backend, loop, loop.run(start())
        loop.run(backend.__aexit__())


def test_short_the_engine_is_spawned_while_the_event_loop_goes_on(cramped):
    *_, longest_stall = cramped
    engines = [child for child in multiprocessing.active_children() if child.name == "EngineCore"]
    assert longest_stall < 0.25
    assert [type(each).__name__ for each in engines] == ["SpawnProcess"]


def test_short_spawning_does_not_rest_on_the_cpu_build_s_own_choice(monkeypatch):
    monkeypatch.delenv("VLLM_WORKER_MULTIPROC_METHOD", raising=False)
    Registry().backend(f"vllm:{TEXT}").capabilities.preflight()
    assert os.environ["VLLM_WORKER_MULTIPROC_METHOD"] == "spawn"


def test_short_the_engine_has_the_batch_sizes_of_the_offline_llm_and_requests_to_fill_them(cramped):
    from vllm import EngineArgs
    from vllm.usage.usage_lib import UsageContext

    backend, *_ = cramped
    tokens, sequences = (sizes[UsageContext.LLM_CLASS] for sizes in EngineArgs.get_batch_defaults(1))
    scheduler = backend.engine.llm.vllm_config.scheduler_config
    assert (scheduler.max_num_batched_tokens, scheduler.max_num_seqs) == (tokens, sequences)
    assert backend.capabilities.concurrency > max(sequences, 1024)


def test_short_a_context_that_was_shortened_to_fit_is_recorded_and_not_blamed_on_the_model(cramped):
    backend, loop, _ = cramped
    answer = loop.run(backend.generate(replace(ask("One.", max_tokens=3), schema=SCHEMA)))
    assert answer.status == "truncated"
    assert answer.text.startswith('{"n"')
    fitted = int(answer.details["max_model_len"])
    assert 200 < fitted < 300
    room = fitted - answer.usage.input_tokens
    for words in (room - 2, 2 * room):  # First the answer is cut off, and then the prompt.
        with pytest.raises(SampleFailed, match=f"{fitted} tokens, not the model's 8,192"):
            loop.run(backend.generate(replace(ask("One." + " word" * words, max_tokens=20), schema=SCHEMA)))
    with pytest.raises(Unsupported, match="8192"):
        loop.run(backend.generate(ask("word " * 9000)))


def test_short_an_error_inside_the_engine_fails_the_sample_and_is_no_miss(cramped, monkeypatch):
    backend, loop, _ = cramped
    generate = backend.engine.llm.generate

    async def failing(*arguments, **options):
        async for result in generate(*arguments, **options):
            result.outputs[0].finish_reason = "error"
            yield result

    monkeypatch.setattr(backend.engine.llm, "generate", failing)
    with pytest.raises(SampleFailed, match="error"):
        loop.run(backend.generate(replace(ask("One.", max_tokens=2), schema=SCHEMA)))


def test_short_each_decoding_gives_the_prompt_and_the_tokens_that_transformers_does(cramped):
    from msop_transformers.engines import ANY_JSON, SchemaCompiler

    backend, loop, _ = cramped
    other = load(backend.weights.name, logprobs=True)
    free = ask('Repeat: {"x": "🍣"}', max_tokens=16)
    asked = [
        (free, None),
        (ask("Count: 1, 2, 3,", stop=(", 3",)), None),
        (replace(free, decoding="json"), ANY_JSON),
        (replace(free, decoding="tool", schema=SCHEMA), SCHEMA),
    ]
    for request, schema in asked:
        grammar = schema and other.constraints.ready(SchemaCompiler("llguidance", {})(schema))
        ours, (theirs,) = loop.run(backend.generate(request)), answers(other, [request], grammar)
        assert (ours.text, ours.usage.input_tokens) == (theirs.text, theirs.usage.input_tokens)
        if schema:
            assert ours.tokens == ()
            continue
        assert [token.text for token in ours.tokens] == [token.text for token in theirs.tokens]
        assert "".join(token.text for token in ours.tokens) == ours.text
        gains = [a.logprob - b.logprob for a, b in zip(ours.tokens, theirs.tokens, strict=True)]
        assert max(map(abs, gains)) < 0.01
    assert ours.details["tool_in"] == "chat template"
    assert not backend.capabilities.traces


def test_so_bench_runs_on_vllm_beside_transformers_in_one_environment(work):
    data = Path("data/so_bench")
    lay_out(data, {f"labels/s{n}.json": so_bench_label(image, n) for n, image in enumerate(SO_BENCH_IMAGES)})
    lay_out(data, dict.fromkeys(SO_BENCH_IMAGES, picture("red")))
    ours = f"transformers:{VISION},image_size=512,dtype=float32,max_tokens=48"
    models = ("--model", ours, "--model", f"vllm:{VISION},image_size=512{SMALL}")
    result = run(work, "--tasks", "so_bench_ui", "--decoding", "free,json,tool,constrained", *models)
    assert result.status == 0, result.err
    assert [row["samples"] for row in result.rows] == [3] * 8, result.err
    texts = [line["generation"] for line in result.lines]
    assert texts[:12] == texts[12:]
    assert all(text.startswith("{") for text in texts[6:12])
    assert result.rows[6]["details"]["max_model_len"] == ["1024"]
    assert result.lines[18]["details"]["tool_in"] == "prompt"


def test_two_engines_in_turn_with_images_and_the_white_space_rule(work):
    models = [f"vllm:{VISION},image_size=512,engine={engine}{SMALL}" for engine in ("llguidance", "outlines_core")]
    result = run(
        work,
        "--tasks",
        "demo",
        "--ids",
        "natural-1",
        "--decoding",
        "free,constrained",
        "--model",
        models[0],
        "--model",
        models[1],
    )
    assert result.status == 0, result.err
    assert result.out.startswith("demo, "), result.err
    assert [line["counts"]["schema_valid"] for line in result.lines[1::2]] == [[1, 1]] * 2
    assert result.lines[1]["generation"].startswith('{"town": "Elmbrook", ')


def test_a_long_prompt_or_a_bad_schema_is_unsupported_and_an_adapter_changes_the_answer(work):
    import torch
    from safetensors.torch import save_file

    Path("adapter").mkdir()
    Path("adapter/adapter_config.json").write_text(
        json.dumps({"peft_type": "LORA", "r": 8, "lora_alpha": 8, "target_modules": ["o_proj"]})
    )
    torch.manual_seed(0)
    layer = "base_model.model.model.layers.29.self_attn.o_proj"
    save_file(
        {f"{layer}.lora_A.weight": torch.randn(8, 576), f"{layer}.lora_B.weight": torch.randn(576, 8)},
        "adapter/adapter_model.safetensors",
    )
    rows = [
        {"id": name, "text": text, "target": {"n": 1}}
        for name, text in (("long", "word " * 2000), ("a", "one"), ("b", "two"))
    ]
    rows[2]["schema"] = {"enum": []}
    model = f"vllm:{TEXT},engine=xgrammar{SMALL}".replace("float32", "bfloat16")
    result = run(
        work,
        "--tasks",
        work.task(rows),
        "--decoding",
        "constrained,free",
        "--model",
        model,
        "--model",
        model + ",lora=adapter",
    )
    assert result.status == 0, result.err
    assert [line["status"] == "unsupported" for line in result.lines[:6]] == [True, False, True, True, False, False]
    assert result.lines[1]["generation"].startswith('{"n": ')
    assert result.lines[4]["generation"] != result.lines[10]["generation"]


def test_a_misspelt_engine_setting_is_refused_before_it_starts(work):
    result = run(work, "--tasks", "demo", "--model", f"vllm:{TEXT},max_model_length=9")
    assert result.status == 2
    assert "Did you mean 'max_model_len'" in result.err


def test_openai_against_vllm_s_own_server(work):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    # The CPU build has no working `vllm serve`.
    flags = f"-m vllm.entrypoints.openai.api_server --model {VISION} --host 127.0.0.1 --port {port}"
    flags += " --max-model-len 1024 --enforce-eager --dtype float32 --max-num-seqs 4"
    command = [
        sys.executable,
        *flags.split(),
        "--mm-processor-kwargs",
        '{"size": {"longest_edge": 512}}',
    ]

    def healthy():
        assert server.poll() is None
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(command) as server:
        try:
            wait_until(healthy, 600)
            model = f"openai:{VISION},base_url=http://127.0.0.1:{port}/v1,max_tokens=48,temperature=0"
            result = work.run("demo", model, "--ids", "natural-1", "--decoding", "free,constrained")
            long = work.run(work.task([{"id": "a", "text": "word " * 2000, "target": {"n": 1}}]), model)
        finally:
            server.terminate()
    assert result.status == 0
    assert "Elmbrook" in result.lines[1]["generation"]
    assert result.lines[1]["usage"]["input_tokens"] > 64
    assert (result.value("schema_valid", 1), long.rows[0]["unsupported"]) == (1, 1)


def test_it_keeps_a_backend_s_contract(tmp_path):
    settings = "max_model_len=1024,enforce_eager=true,max_num_seqs=4,dtype=float32,image_size=512,logprobs=true"
    check_backend(f"vllm:{VISION},{settings}", make_context(tmp_path), seconds=1800)
