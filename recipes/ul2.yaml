# UL2's seven denoisers without end, in the form that T5 in transformers takes.
# At this length they need 127 sentinels. T5 has 100, and embeddings to spare for the rest.
#
# The usual seqio task differs in three ways:
# - Its features have other names. For those, in the objective: features: seqio
# - It reads a training split, and here a holdout parts one folder. If you have splits, remove `holdout` here and in
#   ul2-validation.yaml; otherwise keep the same path and fraction in both.
# - Each of its denoisers replays the same text, and real words stand in for missing sentinels. Here the denoisers
#   share one stream. No key brings those back.
sources:
  - path: ../examples/sample/en
    holdout: {fraction: 0.2, part: train}
tokenizer: {path: google-t5/t5-small, extra_ids: 127}
seq_len: 512
batch_size: 8
objective: {kind: ul2, targets_len: 512}
epochs: null
dp_rank: auto
