# msop-harness run --config THIS_FILE repeats this run. It holds no API key or header.
tasks:
  - "/data/t.yaml"
models:
  - "own:m"
