"""Runs the pipelines that the engine does not implement, with the libraries that define them."""

from __future__ import annotations

import abc
import contextlib
import functools
import importlib
import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

from .. import _core
from .._log import printable
from ..errors import DataError, RecipeError
from . import _ranks
from ._files import EXACT_SCORES, Files, damaged

Ranges = list[tuple[int, int]]
# Whether the token with this id, found between two positions, is to stay text.
KeepsText = Callable[[int, int, int], bool]

_SECOND_FORMAT = re.compile(rb'"version"\s*:\s*"2\.0"')
_SURROGATE = re.compile("[\ud800-\udfff]")


def _any_of(spellings: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, sorted(spellings, key=len, reverse=True))) or "(?!)")


class Reference(abc.ABC):
    """The engine's Tokenizer interface, over a reference library."""

    library: str
    caveat = ""  # To "the ids are the same".

    def __init__(self, files: Files, loaded: _core.LoadedTokenizer) -> None:
        self._files = files
        self._additions = loaded.additions
        self._added = {spelling: id for spelling, id, _ in loaded.added_tokens()}
        self._special = {id: spelling for spelling, id, is_special in loaded.added_tokens() if is_special}
        self._special_spelling = _any_of(self._special.values())

    def match(self, texts: list[str]) -> list[list[int]]:
        for text in texts:
            if not isinstance(text, str):
                raise TypeError(f"a text must be a str, not {type(text).__name__}")
        with self._naming_failures():
            return self._match([_SURROGATE.sub("\ufffd", text) for text in texts])

    def serve(self, channel: _core.TokenizerChannel, call: _core.TokenizerCall) -> None:
        with self._naming_failures():
            self._answer(channel, call)

    @contextlib.contextmanager
    def _naming_failures(self) -> Iterator[None]:
        try:
            yield
        except (KeyboardInterrupt, SystemExit, MemoryError):
            raise
        except BaseException as error:  # A Rust panic is no Exception.
            message = f"tokenizer {self._files.name}: `{self.library}` failed on a text: {error}"
            raise DataError(printable(f"{message}. Mend the tokenizer, or use another")) from None

    def _answer(self, channel: _core.TokenizerChannel, call: _core.TokenizerCall) -> None:
        job, texts, ids = call.job, call.texts, call.ids
        if job == _core.TokenizerJob.MATCH:
            channel.answer(call, self._match(texts), [False] * len(texts), "")
        elif job == _core.TokenizerJob.PLAIN:
            kept = [self._special_spelling.search(text) is not None for text in texts]
            channel.answer(call, self._plain(texts), kept, "")
        elif job == _core.TokenizerJob.TEMPLATED:
            guarded = {*self._special, *ids}
            results = [self._templated(*row, guarded) for row in zip(texts, call.verbatim, strict=True)]
            channel.answer(call, [row for row, _ in results], [kept for _, kept in results], "")
        else:
            channel.answer(call, [], [], self.decode(ids, job == _core.TokenizerJob.DECODE_WITHOUT_SPECIAL))

    def _templated(self, text: str, verbatim: Ranges, guarded: set[int]) -> tuple[list[int], bool]:
        raw = text.encode()
        words = [[len(raw[:at].decode(errors="ignore")) for at in pair] for pair in verbatim]
        kept = False

        def keeps_text(id: int, begin: int, end: int) -> bool:
            nonlocal kept
            overlaps = id in guarded and any(max(begin, low) < min(end, high) for low, high in words)
            kept |= overlaps
            return overlaps

        return self._guarded(text, keeps_text, frozenset(guarded)), kept

    @abc.abstractmethod
    def decode(self, ids: list[int], skip_special_tokens: bool) -> str: ...

    @abc.abstractmethod
    def _match(self, texts: list[str]) -> list[list[int]]: ...

    @abc.abstractmethod
    def _plain(self, texts: list[str]) -> list[list[int]]: ...

    @abc.abstractmethod
    def _guarded(self, text: str, keeps_text: KeepsText, guarded: frozenset[int]) -> list[int]: ...


class _Tokenizers(Reference):
    library = "tokenizers"

    def __init__(self, files: Files, loaded: _core.LoadedTokenizer) -> None:
        super().__init__(files, loaded)
        self._matching = self._build()
        self._disguises: dict[frozenset[int], Any] = {}
        for spelling in self._additions:
            if self._matching.token_to_id(spelling) != self._added[spelling]:
                raise RecipeError(f"tokenizer: cannot add tokens to {files.name}, whose ids have gaps")

    def _build(self) -> Any:
        import tokenizers

        if not tokenizers.__version__.startswith("0."):
            raise RecipeError(
                f"tokenizer: {self._files.name} is run by the `tokenizers` library, whose version "
                f"{tokenizers.__version__} is not supported. Run `pip install 'tokenizers<1'`"
            )
        try:
            tokenizer = tokenizers.Tokenizer.from_str(self._files.content.decode("utf-8-sig"))
        except BaseException as error:  # A Rust panic is no Exception.
            if isinstance(error, (KeyboardInterrupt, SystemExit)):
                raise
            raise damaged(self._files, error) from None
        if EXACT_SCORES in self._files.content:
            _set_exact_scores(tokenizer, json.loads(self._files.content)["model"])
        if 0 < (getattr(tokenizer.model, "dropout", None) or 0) < 1:
            tokenizer.model.dropout = None  # No seed reaches it, so no two ranks or runs would agree.
            self.caveat = " as with its random dropout turned off"
        tokenizer.no_truncation()
        tokenizer.no_padding()
        tokenizer.post_processor = tokenizers.processors.Sequence([])  # It would trim the offsets.
        known = {token.content: token for token in tokenizer.get_added_tokens_decoder().values()}
        added = [known.get(text) or tokenizers.AddedToken(text, normalized=False) for text in self._additions]
        tokenizer.add_special_tokens(added)
        return tokenizer

    @functools.cached_property
    def _unmatching(self) -> Any:
        tokenizer = self._build()
        tokenizer.encode_special_tokens = True
        return tokenizer

    @functools.cached_property
    def _without_special_pieces(self) -> Any:
        tokenizer = self._disguised({id for id, spelling in self._special.items() if len(spelling) > 1})
        tokenizer.encode_special_tokens = True
        return tokenizer

    def _disguised(self, ids: Collection[int]) -> Any:
        """The tokenizer with these tokens under spellings that no text has, and the same ids."""
        names = {text: _disguise(id) for text, id in self._added.items() if id in ids}
        file = json.loads(self._matching.to_str())
        for token in file["added_tokens"]:
            token["content"] = names.get(token["content"], token["content"])
        _rename_pieces(file["model"], names)
        tokenizer = type(self._matching).from_str(json.dumps(file))
        _set_exact_scores(tokenizer, file["model"])
        return tokenizer

    def decode(self, ids: list[int], skip_special_tokens: bool) -> str:
        return str(self._matching.decode(ids, skip_special_tokens=skip_special_tokens))

    def _match(self, texts: list[str]) -> list[list[int]]:
        return [row.ids for row in self._matching.encode_batch_fast(texts, add_special_tokens=False)]

    def _plain(self, texts: list[str]) -> list[list[int]]:
        rows = [row.ids for row in self._unmatching.encode_batch_fast(texts, add_special_tokens=False)]
        # The model itself may hold a special token as a piece.
        again = [index for index, row in enumerate(rows) if not self._special.keys().isdisjoint(row)]
        for index in again:
            rows[index] = self._without_special_pieces.encode(texts[index], add_special_tokens=False).ids
        return rows

    def _guarded(self, text: str, keeps_text: KeepsText, guarded: frozenset[int]) -> list[int]:
        encoding = self._matching.encode_batch([text], add_special_tokens=False)[0]
        spellings = {id: spelling for spelling, id in self._added.items()}
        parts, done, changed = [], 0, False
        for id, (begin, end) in zip(encoding.ids, encoding.offsets, strict=True):
            if id not in guarded or id not in spellings:
                continue
            at = text.find(spellings[id], begin, end)
            if at >= 0:
                begin, end = at, at + len(spellings[id])
            elif not self._is_spelled(text[begin:end], spellings[id]):
                continue  # It stands for unknown text.
            if keeps_text(id, begin, end):
                changed = True
            else:
                parts += [text[done:begin], _disguise(id)]
                done = end
        if changed:
            if guarded not in self._disguises:
                self._disguises[guarded] = self._disguised(guarded)
            encoding = self._disguises[guarded].encode("".join(parts) + text[done:], add_special_tokens=False)
        return list(encoding.ids)

    def _is_spelled(self, text: str, spelling: str) -> bool:
        normalizer = self._matching.normalizer
        return normalizer is not None and normalizer.normalize_str(spelling) in normalizer.normalize_str(text)


def _set_exact_scores(tokenizer: Any, model: dict[str, Any]) -> None:
    """The reference's own reading of JSON changes the last bit of some."""
    if model["type"] == "Unigram":
        pieces = list(map(tuple, model["vocab"]))
        tokenizer.model = type(tokenizer.model)(pieces, model["unk_id"], model["byte_fallback"])


def _disguise(id: int) -> str:
    return f"<7f3c9a51e08b46d2b1a4c6e9d05f8273x{id}>"


def _rename_pieces(model: dict[str, Any], names: dict[str, str]) -> None:
    if isinstance(model["vocab"], list):
        model["vocab"] = [[names.get(text, text), score] for text, score in model["vocab"]]
    else:
        model["vocab"] = {names.get(text, text): id for text, id in model["vocab"].items()}
    if model.get("unk_token") in names:
        model["unk_token"] = names[model["unk_token"]]
    if "merges" in model:
        prefix = model.get("continuing_subword_prefix") or ""
        model["merges"] = [
            [left, right]
            for left, right in model["merges"]
            if names.keys().isdisjoint((left, right, left + right[len(prefix) :]))
        ]


class _BetweenSpecialTokens(Reference):
    """For a library that is given only the text between special tokens."""

    def __init__(self, files: Files, loaded: _core.LoadedTokenizer) -> None:
        super().__init__(files, loaded)
        self._matched = _any_of(self._additions)

    def _import(self, loaded: _core.LoadedTokenizer) -> Any:
        try:
            return importlib.import_module(self.library)
        except ImportError:
            message = f"tokenizer: {self._files.name} uses {loaded.unsupported}"
            raise RecipeError(printable(f"{message}, which needs `pip install {self.library}`")) from None

    @abc.abstractmethod
    def _encode(self, text: str) -> list[int]: ...

    def _match(self, texts: list[str]) -> list[list[int]]:
        return [self._split(text, self._matched, lambda *_: False) for text in texts]

    def _plain(self, texts: list[str]) -> list[list[int]]:
        return [self._encode(text) for text in texts]

    def _guarded(self, text: str, keeps_text: KeepsText, guarded: frozenset[int]) -> list[int]:
        return self._split(text, self._special_spelling, keeps_text)

    def _split(self, text: str, tokens: re.Pattern[str], keeps_text: KeepsText) -> list[int]:
        ids: list[int] = []
        done = 0
        for found in tokens.finditer(text):
            if not keeps_text(self._added[found[0]], *found.span()):
                ids += [*self._encode(text[done : found.start()]), self._added[found[0]]]
                done = found.end()
        return [*ids, *self._encode(text[done:])]


class _SentencePiece(_BetweenSpecialTokens):
    library = "sentencepiece"

    def __init__(self, files: Files, loaded: _core.LoadedTokenizer) -> None:
        super().__init__(files, loaded)
        sentencepiece = self._import(loaded)
        try:
            self._processor = sentencepiece.SentencePieceProcessor(model_proto=files.content)
        except (RuntimeError, OSError) as error:
            raise damaged(files, error) from None
        for spelling in self._additions:
            id = self._added[spelling]
            if id < len(self._processor) and not self._processor.is_control(id):
                raise RecipeError(
                    f"tokenizer: cannot make the piece {spelling!r} of {files.name} special, since "
                    f"{loaded.unsupported} is not implemented natively; add only new tokens"
                )

    def decode(self, ids: list[int], skip_special_tokens: bool) -> str:
        pieces = [
            self._processor.id_to_piece(id) if id < len(self._processor) else self._special[id] for id in ids
        ]
        if skip_special_tokens:
            pieces = [piece for piece in pieces if piece not in self._additions]
        return str(self._processor.decode_pieces(pieces)) if pieces else ""

    def _encode(self, text: str) -> list[int]:
        return list(self._processor.encode(text))


class _Tiktoken(_BetweenSpecialTokens):
    library = "tiktoken"

    def __init__(self, files: Files, loaded: _core.LoadedTokenizer) -> None:
        super().__init__(files, loaded)
        ranks = _ranks.from_serialised(files.content)
        if not ranks.is_tekken:
            self._matched = self._special_spelling = _any_of(self._added)
        encoding = self._import(loaded).Encoding
        try:
            self._encoding = encoding(
                "", pat_str=ranks.pattern, mergeable_ranks=ranks.ids, special_tokens=self._added
            )
        except ValueError as error:
            message = f"tokenizer: the pattern of {files.name} is no regex that `tiktoken` reads: {error}"
            raise RecipeError(printable(" ".join(message.split()))) from None

    def decode(self, ids: list[int], skip_special_tokens: bool) -> str:
        return str(
            self._encoding.decode([id for id in ids if not (skip_special_tokens and id in self._special)])
        )

    def _encode(self, text: str) -> list[int]:
        return list(self._encoding.encode_ordinary(text))


def open_reference(files: Files, loaded: _core.LoadedTokenizer) -> Reference:
    if _ranks.is_serialised(files.content):
        return _Tiktoken(files, loaded)
    if files.is_json and _SECOND_FORMAT.search(files.content):
        raise RecipeError(
            printable(
                f"tokenizer: {files.name} was saved by `tokenizers` 1, and {loaded.unsupported} is not "
                "implemented natively. Give the model's original file, which `tokenizers` 0.23 can run"
            )
        )
    return _Tokenizers(files, loaded) if files.is_json else _SentencePiece(files, loaded)
