task: parcels
description: Parcel labels as text, from the example plugin
dataset: {source: file, path: parcels.jsonl}
schema:
  type: object
  properties: {city: {type: string}, code: {type: string}}
  required: [city, code]
metrics: [structure, key_recall]
