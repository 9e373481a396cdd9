# Conversations through the model's own chat template, packed whole, with a loss on the assistant's turns.
# `boundaries` keeps each conversation's attention to itself.
#
# TRL's SFTTrainer, as it comes, differs in three ways:
# - It cuts a conversation that is too long, and here that is dropped and counted. To cut:
#   layout: {kind: best_fit, overflow: truncate}
# - It trains on every token. For that: template: {kind: chat, loss: all}
# - It tokenizes with AutoTokenizer, which changes some pipelines, this model's among them. If you will serve the
#   model with transformers: tokenizer: {path: HuggingFaceTB/SmolLM2-135M-Instruct, via: transformers}
sources:
  - {path: ../examples/sample/chat.jsonl, template: chat}
tokenizer: HuggingFaceTB/SmolLM2-135M-Instruct
seq_len: 2048
layout: best_fit
boundaries: true
epochs: 3
dp_rank: auto
