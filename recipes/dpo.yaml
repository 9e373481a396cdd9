# Preference pairs for DPO: a batch has 4 chosen answers and then their 4 rejected ones, with `completion_mask`.
#
# TRL's DPOTrainer cuts a pair that is too long. Here that is dropped whole and counted.
sources:
  - {path: ../examples/sample/preference.jsonl, template: preference}
tokenizer: ../examples/sample/tokenizer  # or the model's Hub name
seq_len: 1024
batch_size: 4
dp_rank: auto
