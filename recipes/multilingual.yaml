# English, Japanese and Chinese, streamed from the Hub and mixed by documents.
# Each row is one random window of 512 tokens, padded.
#
# The usual hand-written stream differs in three ways:
# - It crops 512 characters, which leaves English rows mostly padding. For that: layout: {kind: crop, unit: chars}
# - It adds no EOS. For that: tokenizer: {path: openai-community/gpt2, eos: null, pad: "<|endoftext|>"}
# - It trains on padding, and its crops take no seed. No key brings those back.
#
# CulturaX is gated: accept its terms on the Hub, then run `hf auth login`.
# For local data, give each source a folder as its path and remove its config and split.
sources:
  - {name: en, path: uonlp/CulturaX, config: en, split: train, weight: 0.4}
  - {name: ja, path: uonlp/CulturaX, config: ja, split: train, weight: 0.3}
  - {name: zh, path: uonlp/CulturaX, config: zh, split: train, weight: 0.3}
tokenizer: openai-community/gpt2
seq_len: 512
batch_size: 8
layout: crop
mix_by: documents
stop: first_exhausted
shuffle: {documents: 10000}
seed: 42
dp_rank: auto
