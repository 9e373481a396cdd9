"""What tokenizers and sources both know of the Hub's names and of its clones."""

import re

# What a clone holds in place of a large file, until `git lfs pull`.
LFS_POINTER = b"version https://git-lfs"

_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)


def is_hub_name(text: str) -> bool:
    return _NAME.fullmatch(text) is not None
