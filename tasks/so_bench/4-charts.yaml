include: common.yaml
task: so_bench_charts
group: so_bench
description: SO-Bench, charts
dataset: {domain: charts}
