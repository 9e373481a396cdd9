"""Where tokenloom keeps what it can make again."""

import os
from pathlib import Path


def cache_folder() -> Path:
    """TOKENLOOM_CACHE, or ~/.cache/tokenloom. The folder may not exist yet."""
    return Path(os.environ.get("TOKENLOOM_CACHE") or "~/.cache/tokenloom").expanduser()
