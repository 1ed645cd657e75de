format: 1
task: "p_unchecked"
dataset: {"source": "file", "path": "unchecked.jsonl"}
schema: "schema.json"
version: 1
