"""What the model is asked to predict."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ..errors import RecipeError
from .checks import (
    Option,
    Settings,
    check_choice,
    check_flag,
    check_text,
    parse_settings,
    real_number,
    whole_number,
)

_LONGEST = 2**31 - 1
_FEATURES = ("transformers", "seqio")


@dataclass(frozen=True, kw_only=True)
class Causal(Option):
    """Each token from those before it."""

    kind = "causal"
    features: Literal["transformers", "seqio"] = "transformers"

    def __post_init__(self) -> None:
        check_choice(self.features, _FEATURES, "features")


class UsualUnit(str):
    """Marks a `unit` that the user did not ask for, so that the indexed order may take another."""


@dataclass(frozen=True, kw_only=True)
class Fim(Option):
    """Fill in the middle: a share of the documents have a middle part moved to their end."""

    kind = "fim"
    rate: float = 0.5
    spm_rate: float = 0.5
    unit: Literal["chars", "tokens"] = UsualUnit("chars")  # type: ignore[assignment]
    sources: Sequence[str] | None = None
    prefix_token: str | None = None
    suffix_token: str | None = None
    middle_token: str | None = None
    end_token: str | None = None

    def __post_init__(self) -> None:
        self._set("rate", real_number(self.rate, "fim's rate", most=1))
        self._set("spm_rate", real_number(self.spm_rate, "spm_rate", most=1))
        check_choice(self.unit, ("chars", "tokens"), "unit")
        if self.sources is not None:
            if not isinstance(self.sources, list | tuple) or not self.sources:
                raise RecipeError(f"fim's sources must be a list of sources' names, not {self.sources!r}")
            self._set("sources", tuple(self.sources))
        names = ("prefix_token", "suffix_token", "middle_token", "end_token")
        given = [name for name in names if getattr(self, name) is not None]
        for name in given:
            check_text(getattr(self, name), name)
        if given and tuple(given[:3]) != names[:3]:
            raise RecipeError(
                "give all of prefix_token, suffix_token and middle_token, or none of fim's tokens"
            )


@dataclass(frozen=True, kw_only=True)
class Denoiser(Settings):
    """One of UL2's tasks. With `mean_span=None` it is sequential: the targets are the tail of the text."""

    mean_span: float | None
    noise_density: float | None = None
    prefix: str | None = None
    rate: float = 1.0

    def __post_init__(self) -> None:
        self._set("rate", real_number(self.rate, "a denoiser's rate"))
        if self.prefix is not None:
            check_text(self.prefix, "a denoiser's prefix (quote it in YAML)")
        if self.mean_span is None:
            # A uniform cut has a mean density of one half, which is how tables of UL2 list it.
            if self.noise_density not in (None, 0.5):
                raise RecipeError(
                    "a denoiser with no mean_span cuts at a uniform point: remove its noise_density"
                )
            self._set("noise_density", None)
            return
        if self.noise_density is None:
            raise RecipeError("a denoiser with a mean_span needs a noise_density, such as 0.15")
        if real_number(self.mean_span, "mean_span") < 1:
            raise RecipeError(f"mean_span must be at least 1, not {self.mean_span}")
        if real_number(self.noise_density, "noise_density", most=1) in (0, 1):
            raise RecipeError(f"noise_density must lie between 0 and 1, not {self.noise_density}")
        self._set("mean_span", float(self.mean_span))
        self._set("noise_density", float(self.noise_density))


@dataclass(frozen=True, kw_only=True)
class Denoising(Option):
    """What the denoising objectives share. `seq_len` is the length of a row's inputs."""

    targets_len: int | None = None
    example_len: int | None = None
    decoder_only: bool = False
    features: Literal["transformers", "seqio"] = "transformers"
    document_eos: bool = False

    def __post_init__(self) -> None:
        for key in ("targets_len", "example_len"):
            if getattr(self, key) is not None:
                self._set(key, whole_number(getattr(self, key), key, most=_LONGEST))
        for key in ("decoder_only", "document_eos", "rotate"):
            check_flag(getattr(self, key, False), key)
        check_choice(self.features, _FEATURES, "features")
        self.mixture()

    def mixture(self) -> list[Denoiser]:
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class UL2(Denoising):
    """A mixture of denoisers: by default the seven of the UL2 paper."""

    kind = "ul2"
    denoisers: Sequence[Denoiser | Mapping[str, Any]] = (
        Denoiser(prefix="[NLU]", rate=0.2, mean_span=3, noise_density=0.15),
        Denoiser(prefix="[NLU]", rate=0.2, mean_span=8, noise_density=0.15),
        Denoiser(prefix="[NLG]", rate=0.1, mean_span=3, noise_density=0.5),
        Denoiser(prefix="[NLG]", rate=0.1, mean_span=8, noise_density=0.5),
        Denoiser(prefix="[NLG]", rate=0.1, mean_span=64, noise_density=0.15),
        Denoiser(prefix="[NLG]", rate=0.1, mean_span=64, noise_density=0.5),
        Denoiser(prefix="[S2S]", rate=0.2, mean_span=None),
    )
    rotate: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.denoisers, list | tuple):
            raise RecipeError(f"denoisers must be a list, not {self.denoisers!r}")
        super().__post_init__()
        self._set("denoisers", tuple(self.mixture()))
        if not any(denoiser.rate for denoiser in self.mixture()):
            raise RecipeError("ul2 needs a denoiser whose rate is above 0")

    def mixture(self) -> list[Denoiser]:
        numbered = enumerate(self.denoisers, 1)
        return [parse_settings(entry, Denoiser, f"denoiser {number}") for number, entry in numbered]


@dataclass(frozen=True, kw_only=True)
class SpanCorruption(Denoising):
    """T5's objective: spans of the text give way to sentinels, and are the targets."""

    kind = "span_corruption"
    mean_span: float = 3.0
    noise_density: float = 0.15
    rotate: bool = False

    def mixture(self) -> list[Denoiser]:
        return [
            Denoiser(mean_span=real_number(self.mean_span, "mean_span"), noise_density=self.noise_density)
        ]


@dataclass(frozen=True, kw_only=True)
class PrefixLM(Denoising):
    """The text is cut at a uniform point, and its tail is the targets."""

    kind = "prefix_lm"

    def mixture(self) -> list[Denoiser]:
        return [Denoiser(mean_span=None)]


@dataclass(frozen=True, kw_only=True)
class MLM(Option):
    """BERT's objective: `rate` of the tokens are the labels. 80% of those are masked, and 10% made random."""

    kind = "mlm"
    rate: float = 0.15
    whole_words: bool = False

    def __post_init__(self) -> None:
        self._set("rate", real_number(self.rate, "mlm's rate", most=1))
        if self.rate == 0:
            raise RecipeError("mlm's rate must be above 0, or no token would have a label")
        check_flag(self.whole_words, "whole_words")


@dataclass(frozen=True, kw_only=True)
class Seq2Seq(Option):
    """A prompt is the input and its completion the labels, of which there are `targets_len`, or `seq_len`."""

    kind = "seq2seq"
    targets_len: int | None = None

    def __post_init__(self) -> None:
        if self.targets_len is not None:
            self._set("targets_len", whole_number(self.targets_len, "targets_len", most=_LONGEST))


Objective = Causal | Fim | PrefixLM | SpanCorruption | UL2 | MLM | Seq2Seq
OBJECTIVES: tuple[type[Objective], ...] = (Causal, Fim, PrefixLM, SpanCorruption, UL2, MLM, Seq2Seq)


def has_decoder_targets(objective: Objective) -> bool:
    """Whether it is for an encoder-decoder, whose labels are a sequence of their own."""
    return isinstance(objective, Seq2Seq) or (isinstance(objective, Denoising) and not objective.decoder_only)
