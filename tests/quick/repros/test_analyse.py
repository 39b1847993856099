import pytest

from repromatrix.repros.analyse import shape_of
from repromatrix.repros.header import dependencies_of, needs_of

TEST = "def test_it(): assert False\n"
MAIN = "if __name__ == '__main__':\n    "
CASE = "import unittest\nclass Mine(unittest.TestCase):\n    def test_it(self): pass\n"


@pytest.mark.parametrize(
    ("name", "text", "has_tests", "is_script"),
    [
        ("bug.py", "import torch\ntorch.ones(1)", False, True),
        ("test_bug.py", TEST, True, False),
        ("bug.py", TEST, True, False),
        ("bug.py", TEST + "test_it()", False, True),
        ("bug.py", TEST + MAIN + "test_it()", False, True),
        ("bug.py", TEST + MAIN + "print(1)", True, True),
        ("bug.py", "def testing(): pass\ntesting()", False, True),
        ("bug.py", CASE + MAIN + "unittest.main()", True, False),
        ("bug.py", CASE + MAIN + "common.run_tests()", True, False),
        ("test_bug.py", "import torch\nassert torch.ones(1)", False, True),
        ("test_bug.py", TEST + MAIN + "test_it()", True, False),
        ("test_bug.py", "def test_it(size): pass\n" + MAIN + "test_it(3)", False, True),
        ("test_bug.py", "from other import *", True, False),
        ("bug_test.py", "try:\n    import x\n    def test_it(): pass\nexcept ImportError: pass", True, False),
        ("bug.py", "class TestNet(nn.Module):\n    def forward(self): pass\nTestNet()", False, True),
        ("test_bug.py", "def test_it(:", True, False),
        ("bug.py", "print 'old'", False, True),
    ],
)
def test_a_test_file_is_told_from_a_script(name, text, has_tests, is_script):
    shape = shape_of(name, text)
    assert (shape.has_tests, shape.is_script) == (has_tests, is_script)


@pytest.mark.parametrize(
    ("text", "acts"),
    [("", False), ('"""Words."""\nN = 1', False), ("import torch\ndef main(): pass", False), ("import torch", True)],
)
def test_a_script_that_would_do_nothing_is_noticed(text, acts):
    assert shape_of("bug.py", text).acts == acts


@pytest.mark.parametrize(
    ("text", "needs"),
    [
        ("# repromatrix: needs torch, gpus>=2", ["torch, gpus>=2"]),
        ("#Repromatrix : Needs: cuda  # why\n  # repromatrix: needs rocm", ["cuda", "rocm"]),
        ("# repromatrix: needs packages=[a, 'b-c'], cuda", ["packages.a,packages.b-c, cuda"]),
        ("# it needs cuda\ntext = '# repromatrix: needs cuda'", []),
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
