"""The job behind `tokenloom tokenize` and `tokenloom preprocess`.

Text is first tokenized into shards, in input order. For a plain store those are the output. Any other order
or format is then written from them. Both steps consist of tasks that leave receipts, so either can be taken
up again after a crash, and either can be spread over a Ray cluster.
"""
