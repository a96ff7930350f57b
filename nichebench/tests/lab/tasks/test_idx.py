"""The MNIST task on IDX files."""

import gzip
import pickle
import struct

import numpy as np
import pytest

import nichebench as nb
from nichebench.execution.cache_keys import compute_keys
from nichebench.lab.tasks.idx import FILE_NAMES

IMAGES = np.random.default_rng(0).integers(256, size=(30, 28, 28), dtype=np.uint8)
LABELS = np.arange(30, dtype=np.uint8) % 10


def encode_idx(array):
    return struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.tobytes()


def write_idx_files(directory, compress=False, labels=LABELS):
    directory.mkdir(parents=True, exist_ok=True)
    for name, array in zip(FILE_NAMES, (IMAGES[:20], IMAGES[20:], labels[:20], labels[20:]), strict=True):
        if compress:
            (directory / f"{name}.gz").write_bytes(gzip.compress(encode_idx(array)))
        else:
            (directory / name).write_bytes(encode_idx(array))
    return directory


def create_arm(directory):
    return nb.Arm(nb.Adam(), nb.MNIST(folder=directory), nb.Budget(steps=1))


def test_train_files_are_training_set_and_t10k_files_are_held_out(tmp_path):
    task = pickle.loads(pickle.dumps(nb.MNIST(folder=str(write_idx_files(tmp_path)))))
    problem = task.problem(1)
    assert task.label == "MNIST (30 digits from IDX files)"
    assert np.array_equal(problem.x, IMAGES[:20].reshape(20, 784) / np.float32(255))
    assert problem.y.argmax(axis=1).tolist() == LABELS[:20].tolist()
    weights = problem.initial(np.random.default_rng(0))
    predictions = problem.network.predict(weights, IMAGES[20:].reshape(10, 784) / np.float32(255)).argmax(axis=1)
    assert problem.held_out_scores(weights)["accuracy"] == np.mean(predictions == LABELS[20:])
    with pytest.raises(ValueError, match="weights must have shape"):
        problem.held_out_scores(weights[:-1])


def test_cache_key_depends_on_content_and_settings_omit_path(tmp_path):
    write_idx_files(tmp_path / "torchvision/MNIST/raw", compress=True)
    uncompressed_arm = create_arm(write_idx_files(tmp_path / "uncompressed"))
    compressed_arm = create_arm(tmp_path / "torchvision")
    assert compute_keys(uncompressed_arm).runs == compute_keys(compressed_arm).runs is not None
    assert tmp_path.name not in repr((uncompressed_arm.extractor.settings, uncompressed_arm.experiment.describe()))
    relabeled_arm = create_arm(write_idx_files(tmp_path / "uncompressed", labels=LABELS[::-1]))
    assert compute_keys(relabeled_arm).runs != compute_keys(uncompressed_arm).runs


def test_files_modified_after_task_creation_are_rejected(tmp_path):
    task = nb.MNIST(folder=write_idx_files(tmp_path))
    task.problem(1).x[:] = 0  # fills the cache, which the edit must not reach
    assert task.problem(1).x.any()
    write_idx_files(tmp_path, labels=LABELS[::-1])
    with pytest.raises(ValueError, match="have changed"):
        task.problem(1)


@pytest.mark.parametrize(
    ("file_index", "content", "message"),
    [
        (0, encode_idx(IMAGES[:20])[:-1], "header specifies"),
        (0, encode_idx(LABELS), "not an IDX file of 28 × 28 images"),
        (1, gzip.compress(encode_idx(IMAGES[20:]))[:-20], "cannot decompress"),
        (2, b"", "not an IDX file of labels"),
        (2, encode_idx(LABELS[:19]), "19 labels for 20 images"),
        (3, encode_idx(LABELS[20:] + 1), "label 10"),
    ],
    ids=range(6),
)
def test_error_names_corrupt_file(tmp_path, file_index, content, message):
    (write_idx_files(tmp_path) / FILE_NAMES[file_index]).write_bytes(content)
    with pytest.raises(ValueError, match=message) as exc_info:
        nb.MNIST(folder=tmp_path)
    assert FILE_NAMES[file_index] in str(exc_info.value)


def test_invalid_folder_argument_is_rejected_on_construction(tmp_path):
    with pytest.raises(FileNotFoundError, match="folder must be an existing directory"):
        nb.MNIST(folder=tmp_path / "absent")
    with pytest.raises(FileNotFoundError, match="neither train-images-idx3-ubyte nor"):
        nb.MNIST(folder=tmp_path)
    with pytest.raises(ValueError, match="only one"):
        nb.MNIST(full=True, folder=tmp_path)
