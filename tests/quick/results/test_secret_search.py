import base64
import html
import json
import pprint
import shlex
import textwrap
from urllib.parse import quote, quote_plus

import pytest

from repromatrix.incell.supervisor.capped_log import HEAD_BYTES, TAIL_BYTES, CappedLog
from repromatrix.results.secret_search import SecretSearch

TOKEN = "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"
PASSWORD = "geheimeß-Wört99"
AWKWARD = 'it\'s <a> "b"/c\\d&é+~?'
PHRASE = "correct horse battery staple"
SEARCH = SecretSearch(dict.fromkeys([TOKEN, PASSWORD, AWKWARD, PHRASE, "gpt2", "swordfish"], "***"))

SPELLINGS = {
    "plain": str,
    "repr": lambda secret: repr(secret)[1:-1],
    "ascii": lambda secret: ascii(secret)[1:-1],
    "bytes": lambda secret: repr(secret.encode())[2:-1],
    "test id": lambda secret: secret.encode("unicode_escape").decode(),
    "json": lambda secret: json.dumps(secret)[1:-1],
    "json in json": lambda secret: json.dumps(json.dumps(secret)[1:-1])[1:-1],
    "url": quote,
    "form": quote_plus,
    "html": html.escape,
    "html in ascii": lambda secret: html.escape(secret).encode("ascii", "xmlcharrefreplace").decode(),
    "shell": lambda secret: shlex.quote(f"{secret} ")[1:-2],
    "hex": lambda secret: secret.encode().hex(),
    "spaced hex": lambda secret: secret.encode().hex(" ").upper(),
    "base64": lambda secret: base64.b64encode(secret.encode()).decode(),
    "base64 for urls": lambda secret: base64.urlsafe_b64encode(secret.encode()).decode().rstrip("="),
}


@pytest.mark.parametrize("secret", [TOKEN, PASSWORD, AWKWARD, PHRASE, "gpt2"])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_an_escaped_or_encoded_secret_is_hidden(secret, spelling):
    assert SEARCH.hide(f"got ({SPELLINGS[spelling](secret)}).") == "got (***)."


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
@pytest.mark.parametrize("user", ["a", "ab", "abc"])
@pytest.mark.parametrize("rest", ["", "!", "!!"])
def test_a_secret_is_hidden_at_any_place_in_base64(encoding, user, rest):
    digits = base64.b64encode(f"{user}:{PASSWORD}{rest}".encode(encoding)).decode()
    before, after = SEARCH.hide(digits).split("***")
    assert 6 * len(before) < 8 * len(f"{user}:") + 6
    assert 6 * len(after.rstrip("=")) < 8 * len(rest) + 12


@pytest.mark.parametrize(
    ("text", "stored"),
    [
        ("assert 'hf_MADEUPaaa...DeeeeFFFFgggg' == 'other'", "assert '***...***' == 'other'"),
        ("{'a': 'Bearer gehe...bbb'}", "{'a': 'Bearer ***...bbb'}"),
        ("b'xx...\\xb6rt99'", "b'xx...***'"),
        ("FAILED a.py - assert 'hf_M...", "FAILED a.py - assert '***..."),
        ("ValueError: geheim...", "ValueError: ***..."),
        (
            "E  Skipping 26 identical leading\nE  - orse batter!\nE  + Fgggg",
            "E  Skipping 26 identical leading\nE  - ***!\nE  + ***",
        ),
        (f"E  - {TOKEN[:-1]}!", "E  - ***!"),
        (f"key {TOKEN[5:13]} is wrong", "key *** is wrong"),
        ("x" * 995 + TOKEN[:5], "x" * 995 + "***"),
        (textwrap.fill(TOKEN, 5), "***"),
        (pprint.pformat(PASSWORD.encode(), width=12), "(b'***')"),
        (repr(list(TOKEN)), "['***']"),
        (f"{TOKEN[:6]}\x1b[31m{TOKEN[6:]}", "***"),
        ("'q[84 chars]Fggggr' != 'hf_M[3 chars]'", "'q[84 chars]***r' != '***[3 chars]'"),
        (textwrap.shorten(PHRASE, 18), "*** [...]"),
        ("assert 'x...eFFFFg...", "assert 'x...***..."),
        ("swordfis!", "***!"),
        (TOKEN.upper(), "***"),
        ("/tmp/pytest-0/test_id_geheime_xdf_W_xf6r0/a", "/tmp/pytest-0/test_id_***0/a"),
    ],
    ids=lambda text: text[:20],
)
def test_what_shortening_or_wrapping_leaves_of_a_secret_is_hidden(text, stored):
    assert SEARCH.hide(text) == stored


def test_what_a_capped_log_keeps_of_a_secret_is_hidden():
    log = CappedLog()
    log.add(f"{PHRASE[:10]:>{HEAD_BYTES}}{PHRASE[10:]} {PHRASE[:-9]}{PHRASE[-9:]:<{TAIL_BYTES}}".encode())
    assert log.text().split()[0] == "correct"
    assert log.text().split()[-1] == "staple"
    words = SEARCH.hide(log.text()).split()
    assert (words[0], words[-1]) == ("***", "***")


@pytest.mark.parametrize(
    ("secret", "text"),
    [
        ("gpt2", "gpt-2, GPT2, gpt3 and gpt..."),
        ("1", "1 failed"),
        (TOKEN, "hf_hub_download('aaaa') MADE UP"),
        (PHRASE, "the correct battery is a staple"),
        ("test-token-1234", "Running test... no token"),
        ("my-password-1", "wrong password for my user"),
        ("my-model", "test_my_model"),
        ("notfound", "not found"),
        ("2.5.1+cu121", "2.5.1+cu124"),
        ("0,1,2,3,4,5,6,7", "tensor([0, 1, 2, 3, 4, 5, 6, 7])"),
        ("ab0000000000000000", "0x0000000000000000"),
        ("пароль", "?????? 0x3f3f3f3f3f3f ______"),
        ("https://example.test", "https://example.org"),
        (f"{__file__}/none", __file__),
    ],
    ids=lambda text: text[-20:],
)
def test_text_that_shares_a_little_with_a_secret_stays(secret, text):
    assert SecretSearch({secret: "***"}).hide(text) == text


def test_a_label_is_not_masked_again():
    search = SecretSearch({"NAME": "${NAME}", "cache": "***"}, ["<cache>"])
    assert search.hide("NAME ${NAME} cache <cache>") == "${NAME} ${NAME} *** <cache>"
