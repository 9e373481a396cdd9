# Masked language modelling for BERT: documents joined into rows, with new masks in each epoch.
#
# run_mlm.py of transformers, as it comes, differs in three ways:
# - It draws for each token, so a row's number of labels varies. Here each row has its share, rounded at random.
# - It drops the tail of every 1,000 documents, and here no token is left out.
# - With --line_by_line it takes one text a row. For that: layout: {kind: pad, width: longest}
sources:
  - path: ../examples/sample/en
tokenizer: {path: ../examples/sample/wordpiece}  # Or google-bert/bert-base-uncased, or FacebookAI/roberta-base.
seq_len: 128
batch_size: 4
objective: {kind: mlm, rate: 0.15, whole_words: false}
epochs: 3
dp_rank: auto
