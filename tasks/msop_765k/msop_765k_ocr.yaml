include: msop_765k.yaml
task: msop_765k_ocr
description: mSOP-765k from its OCR text, so text-only models can take it
variant_of: msop_765k
strategy: ocr
