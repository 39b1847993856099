from repromatrix.matrix.settings import Settings
from repromatrix.run.secrets import secrets_of

TOKEN = "MADEUP-0123456789"


def test_a_token_in_the_path_of_an_index_is_a_secret_and_its_other_parts_are_not(monkeypatch):
    monkeypatch.setenv("TOKEN", TOKEN)
    monkeypatch.setenv("TEAM", "torch")
    secrets = secrets_of(Settings(torch_index=f"https://example.invalid/{TOKEN}/torch/nightly-wheels"), [])
    assert TOKEN in secrets
    assert not {"torch", "nightly-wheels"} & set(secrets)
