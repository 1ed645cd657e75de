"""A real engine, on whatever device it was built for. `tox -e vllm` runs these."""

import json
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from support.workspace import ended, wait_until

pytestmark = pytest.mark.vllm
VISION, TEXT = "HuggingFaceTB/SmolVLM-256M-Instruct", "HuggingFaceTB/SmolLM2-135M-Instruct"
SMALL = ",max_model_len=1024,enforce_eager=true,max_num_seqs=4,dtype=float32,max_tokens=48"


def run(work, *arguments):
    result = ended(work.spawn("run", *arguments, "--output", "out"))
    result.folder = Path("out")
    return result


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
    assert result.status == 0 and result.out.startswith("demo\n"), result.err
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
    assert (
        result.lines[1]["generation"].startswith('{"n": ')
        and result.lines[4]["generation"] != result.lines[10]["generation"]
    )


def test_a_misspelt_engine_setting_is_refused_before_it_starts(work):
    result = run(work, "--tasks", "demo", "--model", f"vllm:{TEXT},max_model_length=9")
    assert result.status == 2 and "Did you mean 'max_model_len'" in result.err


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
    assert (
        result.status == 0
        and "Elmbrook" in result.lines[1]["generation"]
        and result.lines[1]["usage"]["input_tokens"] > 64
    )
    assert (result.value("schema_valid", 1), long.rows[0]["unsupported"]) == (1, 1)
