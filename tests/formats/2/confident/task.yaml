task: confident
dataset: {path: samples.jsonl}
schema: {type: object}
metrics: [extraction]
