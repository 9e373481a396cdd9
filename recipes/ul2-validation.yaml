# The documents that ul2.yaml holds out. Without a shuffle, every pass has the same examples and noise.
# The usual seqio task never ends its validation. For that: epochs: null
sources:
  - path: ../examples/sample/en
    holdout: {fraction: 0.2, part: validation}
tokenizer: {path: google-t5/t5-small, extra_ids: 127}
seq_len: 512
batch_size: 8
objective: {kind: ul2, targets_len: 512}
shuffle: false
dp_rank: auto
