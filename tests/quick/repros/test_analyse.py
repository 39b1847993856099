import pytest

from repromatrix.repros.analyse import shape_of

DEFINES = "def main(): assert False\n"


@pytest.mark.parametrize(
    ("text", "has_main"),
    [
        ("if __name__ == '__main__': main()", True),
        ('if "__main__" == __name__: main()', True),
        ("if __name__ in ('__main__', '__mp_main__'): main()", True),
        ("try:\n    if __name__ == '__main__': main()\nfinally: pass", True),
        ("is_script = __name__ == '__main__'", True),
        ("print 'old'\nif __name__ == '__main__': main()", True),
        ("main()", False),
        ("# if __name__ == '__main__': main()", False),
        ("def start():\n    if __name__ == '__main__': main()\nstart()", True),
    ],
)
def test_a_main_block_is_found(text, has_main):
    assert shape_of(text).has_main == has_main


@pytest.mark.parametrize(
    "text",
    [
        "",
        '"""Words."""\nN = 1',
        f"import torch\n{DEFINES}",
        f"SIZE = 4 * 1024\nSHAPES: list[int] = [SIZE, -SIZE][:1]\n{DEFINES}",
        f"try:\n    import triton\nexcept ImportError:\n    triton = None\n{DEFINES}",
        f"{DEFINES}if __name__ == '__main__': pass",
        f"square = lambda x: x.pow(2)\n{DEFINES}",
        "class Net(Module):\n    width = 2\n    def forward(self): fail()",
    ],
)
def test_a_script_that_would_do_nothing_is_noticed(text):
    assert not shape_of(text).acts


@pytest.mark.parametrize(
    "text",
    [
        "import torch",
        f"{DEFINES}main()",
        f"{DEFINES}loss = main()",
        f"{DEFINES}assert SIZE",
        f"@torch.jit.script\n{DEFINES}",
        f"{DEFINES}if main(): pass",
        "class Net:\n    weight = torch.ones(2)",
    ],
)
def test_a_script_that_does_something_is_let_run(text):
    assert shape_of(text).acts
