task: demo
version: 1
description: 12 rendered screens, signs, documents, charts and offers; needs no download
dataset: {source: file, path: samples.jsonl}  # Each sample brings its own schema. render.py makes them.
generation: {max_tokens: 200}
metrics: [structure]
