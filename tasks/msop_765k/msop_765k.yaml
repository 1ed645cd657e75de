task: msop_765k
version: 1
description: mSOP-765k, 36,571 offers from retail leaflets, at 512 px
dataset: {source: msop_765k, split: test, size: 512}
train: {source: msop_765k, split: train, size: 512}
schema: schema.json
prompt: |-
  This is one offer from a shop's leaflet. Describe it with one JSON object that fits this JSON Schema:
  {{ schema }}
  {% if text %}

  {{ text }}
  {% endif %}

  Copy names as they are printed. Use null for a regular price or a discount that the offer does not show.
generation: {max_tokens: 2048}
metrics:
  - structure:
      rules: {product_category: ignore, GTINs: ignore}  # Neither is printed in the images.
  - msop
