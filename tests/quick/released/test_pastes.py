"""Every released spelling of a pasted report gives the same values."""

import pytest
from support.paths import SAMPLES_FOLDER
from support.released import DAMAGED_ENCODINGS, ENCODINGS, MARKUP, call, only_keys_of, recorded

PASTES = recorded("pastes")
ALL_ENCODINGS = ENCODINGS | DAMAGED_ENCODINGS


def sample_text(name):
    return (SAMPLES_FOLDER / "reports" / name).read_text(encoding="utf-8-sig")


def assert_gives(released, data, *arguments):
    document = call("import", "--format", "json", *arguments, stdin=data).json()
    assert only_keys_of(released, document) == released


@pytest.mark.parametrize("name", PASTES["samples"])
def test_a_sample_is_read_from_its_file(name):
    assert_gives(PASTES["samples"][name], b"", SAMPLES_FOLDER / "reports" / name)


@pytest.mark.parametrize("encoding", ALL_ENCODINGS)
def test_the_samples_are_read_in_each_encoding(encoding):
    for name, released in PASTES["samples"].items():
        assert_gives(released, ALL_ENCODINGS[encoding](sample_text(name)))


@pytest.mark.parametrize("markup", MARKUP)
def test_the_samples_are_read_in_each_markup(markup):
    misread = PASTES["never read in full"].get(markup, [])
    for name, released in PASTES["samples"].items():
        if name not in misread:
            assert_gives(released, MARKUP[markup](sample_text(name)).encode())


@pytest.mark.parametrize("kind", PASTES["kinds"])
def test_each_kind_of_report_gives_the_same_values(kind):
    case = PASTES["kinds"][kind]
    unsaid = dict.fromkeys(["torch", "python", "cuda", "rocm", "driver", "gpus", "gpu"])
    assert_gives(unsaid | case["values"], case["text"].encode(), *case.get("arguments", []))
