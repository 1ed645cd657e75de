format: 1
task: stored
dataset: {source: file, path: samples.jsonl}
schema: {type: object, properties: {n: {type: integer}}, required: [n]}
generation: {max_tokens: 64}
metrics: [{structure: {rules: {n: {tolerance: 0.1}}}}]
