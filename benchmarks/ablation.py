"""`--decoding free,constrained` with `transformers:`, against a plain loop over transformers and Outlines."""

import json
import tempfile
import time
from argparse import Namespace
from pathlib import Path

from local import WHITE_SPACE, agreement, in_a_process, parser, requests, write_task
from measure import HARNESS, measured


def plain(folder: Path, flags: Namespace) -> list[str]:
    """One request at a time. It is spared what a newcomer would pay: a grammar for each call, and torch.compile."""
    import outlines
    import torch
    import transformers

    torch.compiler.set_stance("force_eager")
    processor = transformers.AutoProcessor.from_pretrained(flags.model)
    if dict(size := processor.image_processor.size).keys() == {"longest_edge"}:
        processor.image_processor.size = type(size)(longest_edge=flags.image_size)
    kind = transformers.AutoModelForImageTextToText
    model = kind.from_pretrained(flags.model, dtype=flags.dtype, device_map=flags.device)
    texts, constraint = [], None
    for request in requests(folder, flags):
        if request.schema:
            constraint = constraint or outlines.backends.get_json_schema_logits_processor(
                "llguidance", outlines.from_transformers(model, processor), json.dumps(request.schema | WHITE_SPACE)
            )
            constraint.reset()
        chat = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": request.messages[0].text}]}]
        prompt = processor.apply_chat_template(chat, add_generation_prompt=True)
        inputs = processor(text=prompt, images=[request.images[0].open(flags.image_size)], return_tensors="pt")
        tokens = model.generate(
            **inputs.to(model.device, dtype=model.dtype), do_sample=False, max_new_tokens=flags.max_tokens,
            logits_processor=[constraint] if request.schema else [],
        )  # fmt: skip
        texts.append(processor.decode(tokens[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True))
    return texts


def main(folder: Path, flags: Namespace) -> None:
    if flags.side:
        return print(json.dumps({"texts": plain(folder, flags)}))
    model = f"transformers:{flags.model},device={flags.device},dtype={flags.dtype},image_size={flags.image_size}"
    run = ("run", "--tasks", write_task(folder, flags), "--model", model, "--decoding", "free,constrained")
    ours = measured(folder, *HARNESS, *run, "--limit", flags.limit, "--seed", "first", "--output", "out")
    assert ours.status == 0, ours.output
    lines = [json.loads(line) for line in (folder / "out/samples.jsonl").read_bytes().splitlines()]
    texts = [line["generation"] for line in sorted(lines, key=lambda line: line["position"])]
    began = time.monotonic()
    theirs = in_a_process("plain")["texts"]
    seconds = time.monotonic() - began
    print(f"the harness: {ours.seconds:.0f} s; the plain loop: {seconds:.0f} s; both with start-up")
    return print(f"{seconds / ours.seconds:.2f} times as fast (target: 1.5); {agreement(texts, theirs)}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), parser(__doc__).parse_args())
