# A class for each pair of texts, as AutoModelForSequenceClassification takes them. For one text, remove pair_field.
#
# run_glue.py of transformers, as it comes, differs in two ways:
# - It numbers the names in a file of your own in sorted order. For that, remove `classes`.
# - It pads every row to seq_len, in random order. For that: layout: pad
sources:
  - path: ../examples/sample/entailment.jsonl
    template:
      kind: text
      field: premise
      pair_field: hypothesis
      label_field: label
      classes: [entailment, neutral, contradiction]
tokenizer: {path: ../examples/sample/wordpiece}  # Or google-bert/bert-base-uncased, or FacebookAI/roberta-base.
seq_len: 128
batch_size: 6
layout: {kind: pad, width: longest, multiple_of: 8, group_by_length: 6}  # The global batch size.
epochs: 3
dp_rank: auto
