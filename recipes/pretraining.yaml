# A whole pretraining run in three phases, at the scale of the sample data. It needs no network.
# `tokenloom plan recipes/pretraining.yaml` shows it, and docs/whole-run.md walks through it.
sources:
  # A group's members share its part by weight,
  - {name: essays, path: ../examples/sample/en/part-0.jsonl, group: english, weight: 3}
  - {name: notes, path: ../examples/sample/en/part-1.jsonl, group: english, weight: 2, where: "len(text) > 100"}
  # or else by size. When one has had its max_epochs, the other takes over.
  - {name: japanese, path: ../examples/sample/ja, group: multilingual}
  - {name: chinese, path: ../examples/sample/zh, group: multilingual, max_epochs: 1}
  - {name: answers, path: ../examples/sample/instruct.jsonl, text: "{instruction}\n\n{output}", max_epochs: 4}
phases:  # `until` counts tokens from the start. A real run has 8T, 10T and 11T here.
  - {until: 2K, mix: {english: 0.75, multilingual: 0.25}}
  - {until: 3K, mix: {english: 0.6, multilingual: 0.2, answers: 0.2}}
  - {until: 4K, mix: {english: 0.4, multilingual: 0.1, answers: 0.5}}
tokenizer: ../examples/sample/tokenizer
seq_len: 64
batch_size: 2
dp_rank: auto
