include: msop_765k.yaml
task: msop_765k_rag
description: mSOP-765k with examples retrieved from its train split; category and GTINs count too
strategy: rag
prompt: |-
  This is one offer from a shop's leaflet. Describe it with one JSON object that fits this JSON Schema:
  {{ schema }}
  {% if text %}

  {{ text }}
  {% endif %}

  Copy names as they are printed. Use null for a regular price or a discount that this offer does not show. The
  category and the GTINs are not printed: take them from an earlier offer of the same product, if there is one.
metrics: [structure, msop]
