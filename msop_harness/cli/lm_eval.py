"""Our spelling of the flags that users bring from lm-eval. docs/guides/from-lm-eval.md has the same table."""

from collections.abc import Sequence

SPELLINGS = {
    "--model_args": "--model BACKEND:NAME,key=value, as in --model transformers:smolvlm,dtype=float32",
    "--num_fewshot": "--strategy few_shot,k=N",
    "--output_path": "--output DIR",
    "--include_path": "--include-path DIR",
    "--gen_kwargs": "--model BACKEND:NAME,temperature=0.7,max_tokens=512",
    "--batch_size": "--model transformers:NAME,batch_size=N, or --concurrency N",
    "--device": "--model transformers:NAME,device=cuda",
    "--use_cache": "--cache-dir DIR, though answers are always cached",
    "--log_samples": "nothing: samples.jsonl is always written",
    "--apply_chat_template": "nothing: the chat template is always applied",
    "--fewshot_as_multiturn": "nothing: examples are always earlier turns",
    "--system_instruction": "--set prompt.system=TEXT",
    "--samples": "--ids ID,ID",
    "--write_out": "--dry-run",
    "--check_integrity": "the command `check`",
    "--predict_only": "the command `predict`",
    "--trust_remote_code": "--model BACKEND:NAME,trust_remote_code=true",
    "--wandb_args": "a plugin with the hook msop_run_finished",
}


def translations(arguments: Sequence[str]) -> list[str]:
    """A sentence for each of lm-eval's flags among the arguments, whether it is written with - or with _."""
    flags = [each.partition("=")[0] for each in arguments if each.startswith("--")]
    theirs = dict.fromkeys("--" + flag[2:].replace("-", "_") for flag in flags if flag != "--include-path")
    return [f"For lm-eval's {flag}, write {SPELLINGS[flag]}." for flag in theirs if flag in SPELLINGS]
