# An endless weighted mix of groups of JSON Lines files, four records in a row from each.
# Each record is cropped at random or padded, and gives 1,024 inputs and their next tokens.
#
# The usual hand-written sampler differs in two ways:
# - It draws a group's files evenly, so a small file's records come up more often. Here each record comes once in a
#   pass. For even files, make each file a source, with its group's weight divided by the group's number of files.
# - It trains on padding. Here `targets` is -100 after the first EOS. For the same: ignore_index: 50303
sources:
  - name: english
    path: [../examples/sample/en/part-0.jsonl, ../examples/sample/en/part-1.jsonl]
    weight: 3
  - name: cjk
    path: [../examples/sample/ja/part-0.jsonl, ../examples/sample/zh/part-0.jsonl]
    weight: 1
tokenizer: {path: openai-community/gpt2, eos: 50303}
seq_len: 1024
batch_size: 8
layout: crop
mix_by: documents
run_length: 4
next_token_targets: true
epochs: null
dp_rank: auto
