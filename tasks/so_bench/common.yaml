# What the SO-Bench tasks share. It has no `task`, so it is no task itself.
version: 1
dataset: {source: so_bench}
metrics: [structure, so_bench_released]
generation: {max_tokens: 16384}  # Targets have up to 2,000 fields.
