from support import accuracy, example


def test_mindspores_model_learns_fashion_mnist(tmp_path):
    assert accuracy(example("train_mindspore.py", tmp_path, "--epochs", "1")) > 82
