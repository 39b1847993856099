import json
from urllib.parse import quote

import pytest

from repromatrix.results.masking import Mask

SECRET = 'a"b/c\\d \xe9'


@pytest.fixture
def mask(monkeypatch):
    monkeypatch.setenv("HOME", "/home/someone")
    monkeypatch.setenv("LOGNAME", "someone")
    secrets = dict.fromkeys([SECRET, "1", "token", "token-long", "first line\nsecond line"], "***")
    return Mask(secrets, {"/srv/project": "", "/srv/project/cache": "<cache>"})


@pytest.mark.parametrize(
    ("text", "stored"),
    [
        (SECRET, "***"),
        (repr(SECRET), "'***'"),
        (json.dumps(SECRET), '"***"'),
        (quote(SECRET, safe=""), "***"),
        ("token-long, 1, second line", "***, 1, ***"),
        ("https://me:word@index.test/simple", "https://***@index.test/simple"),
        ("https://me:wo@rd@index.test/a@b", "https://***@index.test/a@b"),
        ('File "/srv/project/bug.py" in /srv/project', 'File "bug.py" in .'),
        ("/srv/project/cache/a", "<cache>/a"),
        ("/srv/project2/a /other/srv/project/a", "/srv/project2/a /other/srv/project/a"),
        ("/home/someone/a /data/someone/a someone", "~/a /data/<user>/a someone"),
        ("/tmp/cell-abcd1234/7/out.pt", "<scratch>/out.pt"),
    ],
)
def test_secrets_and_the_hosts_paths_are_masked_in_text(mask, text, stored):
    assert mask.text(text) == stored


def test_a_stack_loses_its_paths_and_keeps_its_differences(mask):
    stored = mask.fields({"paths": ["/opt/one/lib.so", "/opt/two/lib.so"], "device": "/dev/kfd", "gpus": 2})
    first, second = stored.pop("paths")
    assert first != second
    assert first.endswith(">/lib.so")
    assert "opt" not in first + second
    assert stored == {"device": "/dev/kfd", "gpus": 2}
