include: common.yaml
task: so_bench_documents
group: so_bench
description: SO-Bench, pages, forms and infographics
dataset: {domain: documents}
