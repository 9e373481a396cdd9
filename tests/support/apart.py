"""References that cannot be installed beside the others, and so run in another process.

They are `tokenizers` 1, and mistral-common, which changes what `transformers` loads.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

FOLDER = Path(sys.prefix) / "apart"


def ask(function, *arguments):
    """Calls one of the functions below there."""
    import pytest

    if not FOLDER.is_dir():
        pytest.skip(f"there is no {FOLDER}; `make test` makes it")
    request, environment = (
        json.dumps([function.__name__, arguments], default=str),
        {"PYTHONPATH": str(FOLDER)},
    )
    command = [sys.executable, __file__]
    return json.loads(
        subprocess.check_output(command, input=request, text=True, env=os.environ | environment)
    )


def through_tokenizers_1(jobs):
    """Each job is a file, where to save it anew, and texts. None for one that the library refuses."""
    import tokenizers

    def answer(source, target, texts):
        try:
            tokenizers.Tokenizer.from_file(source).save(target)
            compiled = tokenizers.Tokenizer.from_file(target).compile()
            whole = {"padding": None, "truncation": None}
            rows = [row.ids for row in compiled.encode_batch(texts, add_special_tokens=False, **whole)]
        except ValueError:
            return None
        return {
            "ids": rows,
            "wrapped": compiled.encode(texts[-1], **whole).ids,
            "decoded": [[compiled.decode(row, skip) for skip in (False, True)] for row in rows[:200]],
        }

    return [answer(*job) for job in jobs]


def through_mistral_common(path, texts):
    from mistral_common.tokens.tokenizers.tekken import SpecialTokenPolicy, Tekkenizer

    tekken = Tekkenizer.from_file(path)
    rows = [tekken.encode(text, bos=True, eos=True) for text in texts]
    return {
        "ids": rows,
        "decoded": [tekken.decode(row, SpecialTokenPolicy.KEEP) for row in rows],
        "specials": tekken.vocab()[: tekken.num_special_tokens],
        "settings": [tekken.n_words, tekken.bos_id, tekken.eos_id, tekken.pad_id],
    }


if __name__ == "__main__":
    name, given = json.load(sys.stdin)
    json.dump(globals()[name](*given), sys.stdout)
