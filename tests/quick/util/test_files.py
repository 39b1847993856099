import pytest
from hypothesis import given
from hypothesis import strategies as st

from repromatrix.util.files import decode

MARK = "\ufeff"
UNDECODED = "\ufffd"
TEXTS = {
    "yaml": "timeout: 60  # café\r\nmatrix: {torch: 2.5.1}\r\n",
    "one line": "torch: 2.5",
    "one word": "pip",
    "two characters": "[]",
    "empty": "",
    "chinese": "# 这是一个测试的注释\ntorch: 2.5\n",
    "russian": "# Привет, это матрица\ntorch: 2.5\n",
    "emoji": "🐛 " * 300 + "\ntorch: 2.5\n",
    "box drawing": "│ ── │\n" * 300,
    "control codes": "\x1b[31m\x07\x08" * 50 + " torch: 2.5\n",
    "declares another encoding": "# -*- coding: latin-1 -*-\n# é\n",
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("name", TEXTS)
def test_text_with_a_byte_order_mark_is_decoded_without_it(name, encoding):
    text = TEXTS[name]
    assert decode((MARK + text).encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("name", TEXTS)
def test_text_with_no_byte_order_mark_is_decoded(name, encoding):
    text = TEXTS[name]
    assert decode(text.encode(encoding)) == text


# Not st.text, which takes seconds to build its table of characters.
CODE_POINTS = st.one_of(st.integers(0x01, 0x7F), st.integers(0x80, 0xD7FF), st.integers(0x10000, 0x10FFFF))


@given(st.lists(CODE_POINTS))
def test_valid_utf8_is_never_taken_for_anything_else(code_points):
    text = "".join(map(chr, code_points))
    assert decode(text.encode()) == text


@pytest.mark.parametrize("ending", ["", "\n"])
def test_a_byte_that_is_not_utf8_is_replaced_and_never_guessed(ending):
    data = "é caf".encode() + b"\xe9" + ending.encode()
    assert decode(data) == f"é caf{UNDECODED}{ending}"


@pytest.mark.parametrize("nuls", [1, 1001, 1002])
def test_utf8_that_is_padded_with_nuls_stays_utf8(nuls):
    text = "PyTorch version: 2.5.1\nOS: Linux\n" + "\0" * nuls
    assert decode(text.encode()) == text


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_utf16_survives_a_newline_that_a_shell_added(encoding):
    data = "torch: 2.5\n".encode(encoding) + b"\n"
    assert decode(data) == f"torch: 2.5\n{UNDECODED}"


@pytest.mark.parametrize("first", ["odd\n\n", "even!\n", "é, a long log\n" * 400, "é, a longer log\n" * 4000], ids=len)
def test_utf16_that_powershell_appended_to_utf8_is_decoded_with_it(first):
    appended = "PyTorch version: 2.5.1\r\nOS: café\r\n" * 50
    data = first.encode() + (MARK + appended).encode("utf-16-le")
    assert decode(data) == first + appended
