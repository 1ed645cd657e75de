include: common.yaml
task: so_bench_natural
group: so_bench
description: SO-Bench, photos with text
dataset: {domain: natural}
