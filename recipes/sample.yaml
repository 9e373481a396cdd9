# The sample text in three languages, packed into short rows. It needs no network.
sources:
  - {path: ../examples/sample/en, weight: 0.6}
  - {path: ../examples/sample/ja, weight: 0.2}
  - {path: ../examples/sample/zh, weight: 0.2}
tokenizer: ../examples/sample/tokenizer
seq_len: 64
batch_size: 2
stop: first_exhausted
