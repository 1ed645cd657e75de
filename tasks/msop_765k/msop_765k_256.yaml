include: msop_765k.yaml
task: msop_765k_256
description: mSOP-765k at 256 px
dataset: {size: 256}
train: {size: 256}
