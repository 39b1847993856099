import pytest

from repromatrix.repros.header import dependencies_of, needs_of, ranks_of


@pytest.mark.parametrize(
    ("text", "needs"),
    [
        ("# repromatrix: needs torch, gpus>=2", ["torch, gpus>=2"]),
        ("#Repromatrix : Needs: cuda  # why\n  # repromatrix: needs rocm", ["cuda", "rocm"]),
        ("# repromatrix: needs packages=[a, 'b-c'], cuda", ["packages.a,packages.b-c, cuda"]),
        ("# it needs cuda\ntext = '# repromatrix: needs cuda'", []),
        ('text = """\n# repromatrix: needs cuda\n"""', []),
        ("# repromatrix: needs cuda\nprint 'old', (", ["cuda"]),
    ],
)
def test_needs(text, needs):
    assert needs_of(text) == needs


def test_inline_dependencies():
    block = '# /// script\n# dependencies = [\n#   "a>=1",\n#\n#   "b",\n# ]\n# ///\nimport a'
    assert dependencies_of(block) == ["a>=1", "b"]
    assert dependencies_of('# dependencies = ["a"]') == []


@pytest.mark.parametrize(("value", "cause"), [('"a"', "list of strings"), ("[1]", "list of strings"), ("[a", "line")])
def test_invalid_inline_dependencies(value, cause):
    with pytest.raises(ValueError, match=cause):
        dependencies_of(f"# /// script\n# dependencies = {value}\n# ///\n")


@pytest.mark.parametrize(
    ("text", "gpus", "ranks"),
    [
        ("# repromatrix: torchrun", 0, 2),
        ("# repromatrix: torchrun", 4, 4),
        ("#Repromatrix: torchrun 3  # why", 1, 3),
        ("# start it with torchrun", 2, 0),
    ],
)
def test_ranks(text, gpus, ranks):
    assert ranks_of(text, gpus) == ranks


@pytest.mark.parametrize("number", ["0", "two", "--nproc 2", "100000"])
def test_a_wrong_number_of_ranks_is_refused(number):
    with pytest.raises(ValueError, match=f"not '{number}'"):
        ranks_of(f"# repromatrix: torchrun {number}", gpus=0)
