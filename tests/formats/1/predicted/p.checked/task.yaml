format: 1
task: "p"
dataset: {"source": "file", "path": "samples.jsonl"}
schema: "schema.json"
version: 1
