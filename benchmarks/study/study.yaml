# The whole ablation on two real sets, sized for 2 cores: msop-harness run --config benchmarks/study/study.yaml
format: 2
tasks: [receipts.yaml, charts.yaml]
models: ["transformers:smolvlm,logprobs=true"]
decoding: [free, json, tool, constrained]
strategies:
  - zero_shot
  - retry,attempts=2,decoding=free
  - repair,decoding=free
  - draft,decoding=constrained
  - vote,n=3,temperature=0.7,decoding=constrained
  - zero_shot,show_schema=false,decoding=constrained
  - zero_shot,key_order=reversed,decoding=constrained
limit: 8
seed: 0
trace: true
