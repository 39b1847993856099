def test_on_the_cpu(device):
    assert device == "cpu"
