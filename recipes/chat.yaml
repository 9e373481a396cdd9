# Conversations through the model's own chat template, packed whole, with a loss on the assistant's turns.
# `boundaries` keeps each conversation's attention to itself.
sources:
  - {path: ../examples/sample/chat.jsonl, template: chat}
tokenizer: HuggingFaceTB/SmolLM2-135M-Instruct
seq_len: 256
layout: best_fit
boundaries: true
epochs: 3
dp_rank: auto
