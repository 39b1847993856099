from repromatrix.envs.packages import requirements_for


def test_only_the_named_requirements_that_apply_are_read():
    texts = [
        "plain",
        "old; python_version < '3.9'",
        "chosen; extra == 'audio'",
        "other; extra == 'docs'",
        "odd; python_version ~= 'x'",
        "https://example.invalid/bare-1.0-py3-none-any.whl",
    ]
    assert [requirement.name for requirement in requirements_for("3.11", texts, ["audio"])] == ["plain", "chosen"]
