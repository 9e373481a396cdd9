# Single answers that are labelled good or bad, for KTO. A batch also has each prompt with another row's answer.
#
# TRL's KTOTrainer cuts a record that is too long. Here that is dropped and counted.
sources:
  - path: ../examples/sample/feedback.jsonl
    template: {kind: preference, label_field: label}
tokenizer: ../examples/sample/tokenizer  # or the model's Hub name
seq_len: 1024
batch_size: 4
dp_rank: auto
