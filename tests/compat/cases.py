"""The recipes and commands that are pinned. Paths are relative to the folder that `inputs` fills.

Nothing here may change: the recorded results belong to these very settings.
"""

import pyarrow as pa

from .inputs import MANY, texts

MARKERS = ["<s>", "<user>", "<ai>", "<fim_prefix>", "<fim_suffix>", "<fim_middle>"]
TOKENIZER = {"path": "tokenizer", "add_tokens": MARKERS, "extra_ids": 60}
WITH_BOS = {**TOKENIZER, "bos": "<s>"}
DEFAULTS = {"tokenizer": TOKENIZER, "seq_len": 48, "sources": ["a", "b"], "shuffle": {"documents": 90}}
ENDLESS = {"epochs": None, "max_rows": 480}


def mix(**weights):
    return [{"path": path, "weight": weight} for path, weight in weights.items()]


def one(path, **keys):
    return {"sources": [{"path": path, **keys}], "epochs": 2}


def fim(**settings):
    return {"objective": {"kind": "fim", **settings}}


def denoise(kind, **settings):
    return {"objective": {"kind": kind, **settings}, "seq_len": 64}


def best_fit(overflow):
    return {"layout": {"kind": "best_fit", "overflow": overflow}}


def chat(path="chat.jsonl", **settings):
    return {**one(path, template={"kind": "chat", **settings}), "seq_len": 96}


WEIGHTED = {"sources": mix(a=5, b=3, store=2)}
MANY_PATHS = [f"many/{number}.jsonl" for number in range(MANY)]
MANY_WEIGHTED = [{"path": path, "weight": 1 + number % 7} for number, path in enumerate(MANY_PATHS)]
CUSTOM_DENOISERS = [
    {"prefix": "[R]", "rate": 3, "mean_span": 3, "noise_density": 0.15},
    {"prefix": "[S]", "mean_span": None},
]
INSTRUCTION = one("instruction.jsonl", template="instruction")

LAYOUTS = {
    "concat": {"shuffle": True, "epochs": 2, "source_ids": True},
    "concat unshuffled": {"shuffle": False, "boundaries": True, "ignore_index": -1},
    "concat stride": {"layout": {"kind": "concat", "stride": 20, "row_bos": True}, "tokenizer": WITH_BOS},
    "concat targets": {"next_token_targets": True, "drop_last": True, "tokenizer": WITH_BOS},
    "crop": {"layout": "crop", "seq_len": 12, "epochs": 2},
    "crop chars": {"layout": {"kind": "crop", "unit": "chars"}, "seq_len": 12},
    "crop store": {"layout": "crop", "seq_len": 12, **one("store")},
    "pad": {"layout": "pad"},
    "pad left": {"layout": {"kind": "pad", "side": "left"}, "next_token_targets": True},
    "best_fit split": {**best_fit("split"), "boundaries": True, "epochs": 3},
    "best_fit truncate": {**best_fit("truncate"), "epochs": 3},
    "best_fit drop": {**best_fit("drop"), **WEIGHTED, **ENDLESS, "source_ids": True},
    "best_fit unshuffled": {"layout": "best_fit", "shuffle": False},
}
OBJECTIVES = {
    "seqio concat": {"objective": {"kind": "causal", "features": "seqio"}},
    "seqio pad": {"objective": {"kind": "causal", "features": "seqio"}, "layout": "pad"},
    "fim chars": {**fim(), "epochs": 2},
    "fim tokens": {**fim(unit="tokens", rate=0.9, spm_rate=0.2), "epochs": 2, "tokenizer": WITH_BOS},
    "fim chars drop": {**fim(), **best_fit("drop"), **WEIGHTED, **ENDLESS},
    "fim tokens drop": {**fim(unit="tokens"), **best_fit("drop"), **WEIGHTED, **ENDLESS},
    "fim pad": {**fim(rate=1), "layout": "pad", "seq_len": 24, **WEIGHTED, **ENDLESS},
    "fim chars store": {**fim(), **one("store")},
    "fim tokens store": {**fim(unit="tokens"), **one("store")},
    "fim one source": {**fim(sources=["b"]), **WEIGHTED, "stop": "all_exhausted"},
    "fim holdout": {**fim(), **one("a", holdout={"fraction": 0.3, "part": "train"})},
    "fim untidy": {**fim(), **one("untidy.jsonl"), "on_error": "skip"},
    "span_corruption": denoise("span_corruption"),
    "span_corruption store": {**denoise("span_corruption", rotate=True, document_eos=True), **one("store")},
    "prefix_lm": denoise("prefix_lm", decoder_only=True),
    "ul2": {**denoise("ul2"), **WEIGHTED, **ENDLESS},
    "ul2 custom": {**denoise("ul2", denoisers=CUSTOM_DENOISERS), "shuffle": False},
    "ul2 packed": {**denoise("ul2", features="seqio", example_len=24), "layout": "best_fit", "epochs": 2},
    "ul2 packed decoder": {
        **denoise("ul2", features="seqio", example_len=24, decoder_only=True),
        "layout": "best_fit",
    },
}
TEMPLATES = {
    "instruction": INSTRUCTION,
    "instruction windows": {
        **INSTRUCTION,
        "layout": {"kind": "concat", "stride": 24, "row_bos": True},
        "tokenizer": WITH_BOS,
        "next_token_targets": True,
        "shuffle": False,
    },
    "completion": one("completion.jsonl", template="completion"),
    "completion all": one("completion.jsonl", template={"kind": "completion", "loss": "all"}),
    "chat": {**chat(), "boundaries": True},
    "chat last": {**chat(loss="last"), "layout": "pad", "seq_len": 160},
    "chat all": {**chat(loss="all"), "layout": "concat"},
    "chat truncated": {**chat(), **best_fit("truncate"), "seq_len": 40},
    "chat sharegpt": chat("sharegpt.jsonl"),
    "chat pairs": chat("completion.jsonl"),
    "chat holdout": {
        **one("chat.jsonl", template="chat", holdout={"fraction": 0.4, "part": "validation"}),
        "seq_len": 96,
    },
    "tokens": one("ids.jsonl", template="tokens"),
    "tokens labelled": one("labelled.jsonl", template="tokens"),
    "chat with text": {
        "sources": [{"path": "chat.jsonl", "template": "chat", "weight": 1}, *mix(a=2)],
        "seq_len": 96,
        **ENDLESS,
    },
}
FORMATS = {
    **{name: one(name) for name in ("zstd", "gzip", "parquet", "text", "store", "megatron", "hf")},
    **{name: one(name) for name in ("table.csv", "table.tsv", "table.arrow", "array.json")},
    **{name: one(name) for name in ("text.jsonl.bz2", "text.jsonl.xz")},
    "lines": one("lines.txt", format="lines"),
    "paragraphs": one("paragraphs.txt", format="paragraphs"),
    "nested field": one("nested.jsonl", field="meta.body"),
    "nested parquet": one("nested.parquet", field="meta.body"),
    "untidy": {**one("untidy.jsonl"), "on_error": "skip"},
    "store unshuffled": {**one("store"), "shuffle": False},
    "store holdout": one("store", holdout={"fraction": 0.3, "part": "validation"}),
    "memory table": one(pa.table({"text": texts("x", 200)}), name="table"),
    "memory table of splits": {
        **one(pa.table({"text": [f"x{i}" for i in range(20_000)]}), name="table"),
        "seq_len": 512,
    },
    "memory list": one([{"text": text} for text in texts("y", 200)], name="list"),
    "splits jsonl": {**one("large/text.jsonl"), "epochs": 1},
    "splits jsonl by bytes": {**one("large/text.jsonl"), "epochs": 1, "shuffle": {"bytes": 20 << 20}},
    "splits lines": {**one("large/lines.txt", format="lines"), "epochs": 1},
    "splits parquet": one("large/text.parquet"),
    "formats by size": {"sources": ["zstd", "parquet", "table.csv", "store", "megatron", "gzip"]},
}
MIXTURES = {
    **{
        stop: {**WEIGHTED, "stop": stop, "epochs": 2}
        for stop in ("each_once", "first_exhausted", "all_exhausted")
    },
    "endless": {**WEIGHTED, **ENDLESS, "seed": 11, "source_ids": True},
    "endless each_once": {"sources": mix(b=1, c=3), **ENDLESS, "stop": "each_once"},
    "by documents": {**WEIGHTED, **ENDLESS, "mix_by": "documents"},
    "run_length": {**WEIGHTED, **ENDLESS, "run_length": 5},
    "weight zero": {"sources": mix(a=1, b=0, c=1), **ENDLESS},
    "weights unshuffled": {**WEIGHTED, **ENDLESS, "shuffle": False},
    "window of bytes": {**WEIGHTED, **ENDLESS, "shuffle": {"bytes": 6000}},
    "many by size": {"sources": MANY_PATHS},
    "many weighted": {"sources": MANY_WEIGHTED, **ENDLESS, "shuffle": True},
    "many in turn": {"sources": MANY_PATHS, "shuffle": False},
}
LANES = {
    "lanes of files": {"sources": ["a"], "lanes": 4, **ENDLESS},
    "lanes of records": {"sources": ["b"], "lanes": 4, **ENDLESS},
    "lanes unshuffled": {"lanes": 2, "shuffle": False, **ENDLESS},
    "lanes mixed": {"sources": mix(a=1, zstd=1, parquet=2, store=1), "lanes": 2, **ENDLESS},
    "lanes of splits": {"sources": ["large/text.jsonl"], "lanes": 2, **ENDLESS, "max_rows": 144},
    "lanes best_fit fim": {"lanes": 2, "layout": "best_fit", **fim(), **ENDLESS, "max_rows": 1200},
    "lanes ul2": {**denoise("ul2"), "lanes": 6, **ENDLESS},
    "lanes chat": {**chat(), "lanes": 2, **ENDLESS},
    "lanes of stores": {"sources": mix(store=2, megatron=1), "lanes": 4, **ENDLESS},
}
LOADERS = {
    name: {**DEFAULTS, **keys}
    for name, keys in (LAYOUTS | OBJECTIVES | TEMPLATES | FORMATS | MIXTURES | LANES).items()
}

RECORDS = {
    "records": {"sources": ["a", "table.csv", "nested.parquet"], "shuffle": {"documents": 90}},
    "records weighted": {"sources": mix(a=3, zstd=1), "run_length": 4, **ENDLESS},
    "records lanes": {"sources": mix(a=3, b=1), "lanes": 2, **ENDLESS},
}

# A run starts with the first recipe, and takes on each later one through `allow_changes`.
_BEFORE = {**DEFAULTS, **WEIGHTED, **ENDLESS}
CHANGES = {
    name: [{**_BEFORE, **keys} for keys in recipes]
    for name, recipes in {
        "weights": [{}, {"sources": mix(a=1, b=1, store=8)}],
        "seq_len": [{}, {"seq_len": 80}],
        "layout": [{"layout": "pad"}, {"layout": "best_fit"}],
        "objective": [{}, fim()],
        "source added": [{}, {"sources": mix(c=2, a=5, b=3, store=2)}],
        "source removed and back": [{}, {"sources": mix(a=1, store=1)}, {}],
        "epochs": [
            {"sources": ["a"], "epochs": 1, "max_rows": None},
            {"sources": ["a"], "epochs": 2, "max_rows": None},
        ],
        "lanes": [{"lanes": 2}, {"lanes": 2, "sources": mix(a=1, c=4), "seq_len": 32}],
    }.items()
}

_TOKENIZE = "tokenize --tokenizer tokenizer"
_PREPROCESS = "preprocess --tokenizer tokenizer --dataset"
COMMANDS = [
    *(
        f"{_TOKENIZE} a zstd parquet {order} --format {form} --out"
        for form in ("store", "hf", "megatron", "bin", "llmc")
        for order in ("", "--shuffle --seed 3", "--weights 1,5,2 --shuffle")
    ),
    f"{_TOKENIZE} a b c --weights 3,2,4 --out",
    f"{_TOKENIZE} a b c --weights 3,0,4 --mix-by documents --seed 5 --out",
    f"{_TOKENIZE} a b c --weights 1,1,1 --stop first_exhausted --shuffle --out",
    f"{_TOKENIZE} gzip table.csv text table.arrow array.json --out",
    f"{_TOKENIZE} nested.jsonl nested.parquet --field meta.body --out",
    f"{_TOKENIZE} paragraphs.txt --input-format paragraphs --out",
    f"{_TOKENIZE} untidy.jsonl --on-error skip --out",
    f"{_TOKENIZE} large/text.jsonl large/text.parquet --shuffle --out",
    f"{_TOKENIZE} c --add-token <s> --bos <s> --format megatron --out",
    "tokenize store c --weights 1,1 --shuffle --format bin --out",
    f"{_PREPROCESS} json --data_files a/*.jsonl --path",
    f"{_PREPROCESS} json,parquet --data_files b/*,parquet/* --data_probs .7,.3 --path",
]
