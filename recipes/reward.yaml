# Pairs for a reward model. These records have no `prompt`, since both answers begin with it, and their `margin`
# reaches the batch. A pair that is too long is dropped whole and counted, as TRL's RewardTrainer drops it.
sources:
  - {path: ../examples/sample/reward.jsonl, template: preference}
tokenizer: ../examples/sample/tokenizer  # or the model's Hub name
seq_len: 1024
batch_size: 4
dp_rank: auto
