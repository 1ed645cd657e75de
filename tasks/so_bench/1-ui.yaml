include: common.yaml
task: so_bench_ui
group: so_bench
description: SO-Bench, app screens and web pages
dataset: {domain: ui}
