"""Reads MNIST's four files in the IDX format: a header of big-endian sizes, followed by unsigned bytes."""

import gzip
import hashlib
import math
import zlib
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...core.file_status import read_status_key

FILE_NAMES = ("train-images-idx3-ubyte", "t10k-images-idx3-ubyte", "train-labels-idx1-ubyte", "t10k-labels-idx1-ubyte")
SUBDIRECTORIES = (".", "raw", "MNIST/raw")  # torchvision stores the files two levels below its root
IMAGE_SHAPE = (28, 28)
GZIP_MAGIC = b"\x1f\x8b"


class IdxDataset(NamedTuple):
    """The contents of the four files. Each list holds the training array, then the held-out array."""

    images: list[np.ndarray]
    labels: list[np.ndarray]
    digest: str


def read_directory(directory: Path) -> IdxDataset:
    """Return the contents of MNIST's four files in `directory` or one of its `SUBDIRECTORIES`."""
    paths = tuple(_find_file(directory, name) for name in FILE_NAMES)
    status_keys = tuple(map(read_status_key, paths))
    read_files = _read_files if all(status_keys) else _read_files.__wrapped__
    return read_files(paths, status_keys)


def _find_file(directory: Path, name: str) -> Path:
    if not directory.is_dir():
        raise FileNotFoundError(f"folder must be an existing directory, got {directory}")
    for subdirectory, stem, suffix in product(SUBDIRECTORIES, (name, name.replace("-idx", ".idx")), ("", ".gz")):
        path = directory / subdirectory / (stem + suffix)
        if path.is_file():
            return path
    raise FileNotFoundError(f"{directory} contains neither {name} nor {name}.gz, which is one of MNIST's four files")


@lru_cache(maxsize=1)
def _read_files(paths: tuple[Path, ...], status_keys: object) -> IdxDataset:
    """Read and validate the files. `status_keys` only invalidates the cache when a file changes."""
    image_paths, label_paths = paths[:2], paths[2:]
    images = [_read_array(path, IMAGE_SHAPE) for path in image_paths]
    labels = [_read_array(path, ()) for path in label_paths]
    for split_images, split_labels, path in zip(images, labels, label_paths, strict=True):
        if len(split_images) != len(split_labels) or not len(split_labels):
            raise ValueError(f"{path} has {len(split_labels):,} labels for {len(split_images):,} images")
        if split_labels.max() > 9:
            raise ValueError(f"{path} must contain labels from 0 to 9, got the label {split_labels.max()}")
    digest = hashlib.sha256(b"".join(hashlib.sha256(array.data).digest() for array in images + labels))
    return IdxDataset(images, labels, digest.hexdigest()[:16])


def _read_array(path: Path, item_shape: tuple[int, ...]) -> np.ndarray:
    content = path.read_bytes()
    if content.startswith(GZIP_MAGIC):  # not by the suffix, since browsers decompress a download and keep its name
        try:
            content = gzip.decompress(content)
        except (OSError, EOFError, zlib.error) as error:
            raise ValueError(f"cannot decompress {path}: {error}") from None
    item_count = int.from_bytes(content[4:8])
    header = bytes([0, 0, 8, 1 + len(item_shape)]) + b"".join(size.to_bytes(4) for size in (item_count, *item_shape))
    if not content.startswith(header):
        raise ValueError(f"{path} is not an IDX file of {'28 × 28 images' if item_shape else 'labels'}")
    expected_length = len(header) + item_count * math.prod(item_shape)
    if len(content) != expected_length:
        raise ValueError(f"{path} has {len(content):,} bytes, but its header specifies {expected_length:,}")
    return np.frombuffer(content, np.uint8, offset=len(header)).reshape(item_count, *item_shape)
