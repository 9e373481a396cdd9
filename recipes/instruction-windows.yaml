# Instruction records, joined into one stream and served as windows that overlap by half.
# Each row starts with BOS, and `targets` holds each input's next token. Only the outputs carry a loss.
sources:
  - path: ../examples/sample/instruct.jsonl
    template: {kind: instruction, user: "<user>", assistant: "<ai>", loss: response}
tokenizer:
  path: openai-community/gpt2
  add_tokens: ["<s>", "</s>", "<pad>", "<user>", "<ai>"]
  bos: "<s>"
  eos: "</s>"
  pad: "<pad>"
seq_len: 128
layout: {kind: concat, stride: 64, row_bos: true}
next_token_targets: true
shuffle: false
dp_rank: auto
