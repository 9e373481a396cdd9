import pytest

from tokenloom import _core


@pytest.fixture
def each_backend():
    """Iterating over the result switches the engine from one SIMD backend to the next."""
    before = _core.simd_backend()

    def switch():
        for name in _core.simd_backends():
            _core.use_simd_backend(name)
            yield name

    yield switch
    _core.use_simd_backend(before)


@pytest.fixture
def check(each_backend):
    """Asserts that a vocabulary is native and gives the expected ids, from a cold cache on each backend."""
    import tokenloom as tl

    def check(path, texts, expected):
        for backend in each_backend():
            tokenizer = tl.Tokenizer.load(path, eos=None)
            assert tokenizer.is_native
            for text, ids, wanted in zip(texts, tokenizer.encode_batch(texts), expected, strict=True):
                assert ids.tolist() == list(wanted), f"{backend}: {text[:200]!a}"

    return check
