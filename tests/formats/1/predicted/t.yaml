{
 "task": "t",
 "dataset": {
  "path": "t.jsonl"
 },
 "schema": {
  "type": "object",
  "properties": {
   "shop": {
    "type": "string"
   },
   "status": {
    "type": "string"
   },
   "total": {
    "type": "number"
   },
   "to": {
    "type": [
     "object",
     "null"
    ],
    "properties": {
     "city": {
      "type": "string"
     }
    }
   },
   "lines": {
    "type": "array",
    "items": {
     "type": "object",
     "properties": {
      "item": {
       "type": "string"
      },
      "price": {
       "type": "number"
      }
     },
     "additionalProperties": false
    }
   }
  },
  "required": [
   "total"
  ],
  "additionalProperties": false
 }
}
