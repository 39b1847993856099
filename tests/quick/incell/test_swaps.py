import pytest

from repromatrix.incell.probe.swaps import END_BYTES, fingerprints


def fingerprint_of(library):
    return fingerprints({"rocblas": str(library)}, accounted_for=set())["rocblas"]


@pytest.mark.parametrize("place", [0, -1], ids=["first byte", "last byte"])
def test_a_change_at_either_end_of_a_large_library_changes_its_fingerprint(tmp_path, place):
    library = tmp_path / "librocblas.so"
    content = bytearray(3 * END_BYTES)
    library.write_bytes(content)
    before = fingerprint_of(library)

    content[place] = 1
    library.write_bytes(content)

    assert fingerprint_of(library) != before
