"""Loads a matrix that a test writes as text."""

from pathlib import Path

import pytest

from repromatrix.errors import InputError
from repromatrix.matrix.file.load import Matrix, load_matrix


def load(folder: Path, content: str | bytes, flags=None, environ=None) -> Matrix:
    path = folder / "matrix.yaml"
    if isinstance(content, str):
        content = content.encode()
    path.write_bytes(content)
    return load_matrix(path, flags or {}, environ or {})


def ids(folder: Path, content: str | bytes) -> list[str]:
    return [cell.id for cell in load(folder, content).cells]


def refusal(folder: Path, content: str | bytes) -> InputError:
    """Return the error that loading gives, which must name the file."""
    with pytest.raises(InputError) as raised:
        load(folder, content)
    assert str(raised.value).startswith(f"{folder / 'matrix.yaml'}:")
    return raised.value
