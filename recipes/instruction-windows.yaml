# Instruction records, joined into one stream and served as windows that overlap by half.
# Each row starts with BOS, and `targets` holds each input's next token. Only the outputs carry a loss.
#
# The usual hand-written data set differs in two ways:
# - It turns a marker that is typed in a record into that token. For that, in the tokenizer: special_text: match
# - Each row's last target is padding, and the stream's tail is never served. No key brings those back.
# To train on the instructions too, in the template: loss: all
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
