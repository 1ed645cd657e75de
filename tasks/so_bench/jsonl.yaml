include: common.yaml
task: so_bench_jsonl
description: SO-Bench from the official so_bench_eval.jsonl; name it with --set dataset.path=FILE
dataset: {path: so_bench_eval.jsonl}
