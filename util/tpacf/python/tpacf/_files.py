"""Saved results: NumPy's .npz files, with an array for each attribute."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Union, cast
from uuid import uuid4

import numpy as np
from numpy.typing import NDArray

FORMAT = 1
OTHER_FORMATS = (".asdf", ".csv", ".ecsv", ".fit", ".fits", ".gz", ".h5", ".hdf5", ".json", ".npy",
                 ".parquet", ".pdf", ".pkl", ".png", ".svg", ".txt")
AnyPath = Union[str, os.PathLike[str]]


def write(path: AnyPath, kind: str, arrays: Mapping[str, Any]) -> None:
    """Replaces the file atomically. Arrays that are None are left out."""
    if (suffix := Path(path).suffix.lower()) in OTHER_FORMATS:
        raise ValueError(f"save() cannot write {suffix} files: give it a name that ends in .npz")
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise ValueError(f"{path} is not a regular file")
    scratch = target.with_name(f".tpacf-{uuid4().hex}")
    try:
        with scratch.open("xb") as file:
            np.savez(file, tpacf_format=FORMAT, tpacf_kind=kind,
                     **{name: array for name, array in arrays.items() if array is not None})
            file.flush()
            os.fsync(file)
        if target.exists():
            scratch.chmod(target.stat().st_mode)
        scratch.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        scratch.unlink(missing_ok=True)


class Saved:
    """The arrays of a file. Whatever is wrong with it raises a ValueError that names it."""

    def __init__(self, path: AnyPath) -> None:
        self._path = path
        with open(path, "rb") as file:
            try:
                self._arrays = dict(np.lib.npyio.NpzFile(cast(Any, file), allow_pickle=False))
            except Exception as error:  # zipfile and NumPy raise a dozen kinds for a damaged file.
                raise self.fault(str(error)) from error
        if (version := int(self.array("tpacf_format", np.int64, ()))) != FORMAT:
            raise ValueError(f"{path} has format {version}, and this tpacf reads format {FORMAT}")

    def fault(self, cause: str) -> ValueError:
        return ValueError(f"{self._path} is not a whole file that tpacf saved: {cause}")

    def array(self, name: str, kind: type, shape: tuple[int | None, ...]) -> NDArray[Any]:
        """None in `shape` stands for any length."""
        array = self._arrays.get(name)
        if not isinstance(array, np.ndarray):
            raise self.fault(f"it has no array {name}")
        fits = array.ndim == len(shape) and all(
            length in (None, found) for length, found in zip(shape, array.shape))
        if not fits or array.dtype.kind != np.dtype(kind).kind:
            raise self.fault(f"{name} has type {array.dtype} and shape {array.shape}")
        return array.astype(kind, copy=False)

    def text(self, name: str, choices: tuple[str, ...] = ()) -> str:
        text = str(self.array(name, str, ()))
        if choices and text not in choices:
            raise self.fault(f"{name} is {text!r}")
        return text

    def edges(self, name: str) -> NDArray[np.float64]:
        edges = self.array(name, np.float64, (None,))
        if len(edges) < 2 or not (np.diff(edges) > 0).all():
            raise self.fault(f"{name} do not rise")
        return edges
