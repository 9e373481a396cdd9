# Fill in the middle: half of the documents are rearranged, and half of those put the suffix first.
# GPT-2 needs the three sentinels added. Those of Qwen, StarCoder, DeepSeek and Code Llama are found.
#
# Megatron's version rearranges the pieces of each packed row, after cutting. Here whole documents are rearranged
# and then packed without cuts, each attending only to itself. For plain packing: layout: concat, and boundaries: false
sources: [../examples/sample/en]
tokenizer:
  path: openai-community/gpt2
  add_tokens: ["<fim_prefix>", "<fim_suffix>", "<fim_middle>"]
seq_len: 512
batch_size: 8
objective: {kind: fim, rate: 0.5, spm_rate: 0.5}
layout: best_fit
boundaries: true
dp_rank: auto
