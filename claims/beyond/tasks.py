import nichebench as nb


def build_digits_task():
    """Return the task of a small CNN on scikit-learn's digits."""
    from sklearn.datasets import load_digits

    data = load_digits()
    cnn = nb.CNN((1, 8, 8), nb.Conv(8, 3), "relu", nb.MaxPool(2), nb.Dense(10))
    return nb.Classification(data.images[:, None] / 16, data.target, module=cnn, name="scikit-learn's digits")
