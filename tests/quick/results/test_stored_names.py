import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from repromatrix.results.masking import Mask
from repromatrix.results.stored_names import stored_names


def mask_of(*secrets, root="/srv/project"):
    return Mask(dict.fromkeys(secrets, "***"), {root: ""})


def cases(mask, *parameters):
    """Return what is stored between the brackets of each case."""
    ids = [f"a.py::test[{parameter}]" for parameter in parameters]
    names = stored_names(mask, ids)
    return [names[test_id].removeprefix("a.py::test[").removesuffix("]") for test_id in ids]


def test_only_ids_that_would_be_joined_are_numbered():
    assert cases(mask_of("gpt2", "bert"), "gpt2", "bert", "t5", "gpt2-xl") == ["***#1", "***#2", "t5", "***-xl"]


def test_functions_are_numbered_too_and_the_file_keeps_its_name():
    names = stored_names(mask_of("gpt2", "bert"), ["gpt2.py::test_gpt2", "gpt2.py::test_bert", "gpt2.py"])
    assert list(names.values()) == ["gpt2.py::test_***#1", "gpt2.py::test_***#2", "gpt2.py"]


def test_an_id_that_needs_no_masking_keeps_its_name():
    assert cases(mask_of(), "/srv/project/a", "a", "a#1") == ["a#2", "a", "a#1"]


def test_a_number_follows_the_variable_whatever_its_value_and_the_order_of_collection():
    assert cases(mask_of("aaaa", "zzzz"), "zzzz", "aaaa") == ["***#2", "***#1"]
    assert cases(mask_of("zzzz", "aaaa"), "zzzz", "aaaa") == ["***#1", "***#2"]


def test_a_secret_is_masked_as_pytest_escapes_it():
    assert cases(mask_of("geheimeß-Wört99"), r"geheime\xdf-W\xf6rt99") == ["***"]


@pytest.mark.parametrize(
    ("root", "in_id"), [("/srv/project",) * 2, ("/srv/gpt2/project",) * 2, ("/srv/jürgen", r"/srv/j\xfcrgen")]
)
def test_a_name_does_not_depend_on_where_the_project_is(root, in_id):
    stored = cases(mask_of("gpt2", root=root), f"{in_id}/a", f"1-{in_id}/a", f"{in_id}-1", f"{in_id}-{in_id}/a")
    assert stored == ["a", "1-a", ".-1", ".-a"]


def test_a_folder_beside_the_project_is_not_taken_for_it():
    assert cases(mask_of(), "/srv/project-data/a") == ["/srv/project-data/a"]


WORDS = ["gpt2", "bert", "gp", "t2", "***", "*", "#1", "#2", "-", "/", "/srv/project", "...", "Xy7#kQ9z", "Xy7#", "]"]


@settings(max_examples=60)
@given(st.lists(st.lists(st.sampled_from(WORDS), max_size=3).map("".join), max_size=20, unique=True))
def test_names_are_unique_hold_no_secret_and_survive_masking(parameters):
    secrets = ["gpt2", "bert", "Xy7#kQ9z", "*#1]"]
    mask = mask_of(*secrets)
    ids = [f"a.py::test[{parameter}]" for parameter in parameters]

    names = stored_names(mask, ids)

    assert len(set(names.values())) == len(ids)
    assert not [name for name in names.values() for secret in secrets if secret in name]
    assert stored_names(mask, names.values()) == {name: name for name in names.values()}
    assert stored_names(mask, reversed(ids)) == names
