include: msop_765k.yaml
task: msop_765k_rag
description: mSOP-765k with examples retrieved from its train split, which also show category and GTINs
variant_of: msop_765k
strategy: rag
prompt: |-
  This is one offer from a shop's leaflet. Describe it with one JSON object that fits this JSON Schema:
  {{ schema }}
  {% if text %}

  {{ text }}
  {% endif %}

  Copy names as they are printed. Use null for a regular price or a discount that this offer does not show. The
  category and the GTINs are not printed: take them from an earlier offer of the same product, if there is one.
report:
  tables:
    - title: mSOP-765k, each target (not by the official scorer)
      columns:
        brand: Brand
        product_category: Category
        GTINs: GTINs
        product_weight: Weight
        different_types: Different types
        price: Price
        regular_price: Regular price
        relative_discount: [Discount, Relative]
        absolute_discount: [Discount, Absolute]
    - title: mSOP-765k, each target together with all to its left (not by the official scorer)
      columns:
        cumulative_1: Brand
        cumulative_2: +Weight
        cumulative_3: +Different types
        cumulative_4: +Price
        cumulative_5: +Regular price
        cumulative_6: +Relative discount
        cumulative_7: +Absolute discount
