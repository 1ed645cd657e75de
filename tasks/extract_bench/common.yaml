# What the ExtractBench tasks share. It has no `task`, so it is no task itself.
version: 2
dataset: {source: extract_bench, max_pages: 250}  # One credit agreement has 218 pages.
metrics:
  - extraction: {without_judge: fuzzy}
generation: {max_tokens: 16384}
