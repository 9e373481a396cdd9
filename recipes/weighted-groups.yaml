# An endless weighted mix of groups of JSON Lines files, four records in a row from each.
# Each record is cropped at random or padded, and gives 1,024 inputs and their next tokens.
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
