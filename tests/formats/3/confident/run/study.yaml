# msop-harness run --config THIS_FILE repeats this run. It holds no API key or header.
format: 2
tasks:
  - "/data/task.yaml"
models:
  - "python:/data/reader.py:read,name=python:reader.py:read"
limit: 4
seed: "first"
asked: {"confident": {"schema": ["ff419ebbeba4"], "prompt": ["74234e98afe7"], "generation settings": ["74234e98afe7"], "choice of pages": ["44136fa355b3"], "strategy": ["74234e98afe7"], "strategy's prompt": ["74234e98afe7"], "strategy's examples": ["74234e98afe7"], "wording": ["0280d7849f0e"], "samples": ["5d2b3a7c9628"]}}
