import pytest

from repromatrix.matrix.normalise import make_cell

CU118 = {"torch": "2.5.1", "cuda": "11.8", "gpus": "1"}


def assert_normal_form(written, declared):
    cell = make_cell(written)
    assert cell.declared == declared
    assert cell == make_cell(declared)


@pytest.mark.parametrize("cuda", ["11.8", "cu118", "118", "11.8.0", "CU118", "cuda11.8"])
def test_every_spelling_of_a_cuda_version_gives_one_cell(cuda):
    assert_normal_form({"torch": "2.5.1", "cuda": cuda}, CU118)


@pytest.mark.parametrize("key", ["pytorch", "Torch-Version", "torch_version", "pytorch-version"])
def test_every_spelling_of_the_torch_key_gives_one_cell(key):
    assert_normal_form({key: "v2.5.1+cu118"}, CU118)


@pytest.mark.parametrize(
    ("written", "declared"),
    [
        ({"torch": "2.5.1+cu118", "cuda": "11.8.0", "gpus": "1", "rocm": ""}, CU118),
        ({"torch": "2.5.1+cpu", "gpus": "2"}, {"torch": "2.5.1"}),
        ({"torch": "2.5.1", "cuda": "cpu", "driver": "535", "gpu": "A100"}, {"torch": "2.5.1"}),
        ({"torch": "2.5.1", "cuda": "", "rocm": "", "gpus": "2"}, {"torch": "2.5.1"}),
        ({"torch": "2.5.1", "gpus": "0", "driver": "535"}, {"torch": "2.5.1"}),
        ({"torch": "2.5.1", "driver": "R535+"}, {"torch": "2.5.1", "driver": ">=535", "gpus": "1"}),
        ({"torch": "2.6.0a0+df5bbc0"}, {"torch": "2.6.0a0+df5bbc0"}),
        ({"cuda": "12.4.1"}, {"cuda": "12.4.1", "gpus": "1"}),
        ({"cuda": "cu92"}, {"cuda": "9.2", "gpus": "1"}),
        ({"cuda": "cpu", "rocm": "rocm6.2.4", "gpus": "2"}, {"rocm": "6.2.4", "gpus": "2"}),
        ({"suffix": "rocm6.1"}, {"rocm": "6.1", "gpus": "1"}),
        ({"gpu": "SM90"}, {"gpu": "sm_90", "gpus": "1"}),
        ({"pyver": "cp310"}, {"python": "3.10"}),
        ({"packages.Transformer_Engine": "==1.10", "packages.numpy": None}, {"packages.transformer-engine": "1.10"}),
        ({"env.Mixed": "", "env.UNSET": None}, {"env.Mixed": ""}),
        ({"modules": " gcc   rocm/6.0 "}, {"modules": "gcc rocm/6.0"}),
        ({"interpreter": "${SITE}/my env/bin/python"}, {"interpreter": "${SITE}/my env/bin/python"}),
    ],
)
def test_a_cell_holds_normal_forms_and_what_they_imply(written, declared):
    assert_normal_form(written, declared)
