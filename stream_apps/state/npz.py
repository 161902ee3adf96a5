"""A model as the bytes of an npz file, which holds plain arrays and never runs code."""

import zipfile
from io import BytesIO
from typing import Any

import numpy as np

from semiblind.arrays import Arrays
from semiblind.contracts.limits import MAX_MODEL_BYTES
from semiblind.models.learner import Learner
from semiblind.stream_apps.state import records
from semiblind.stream_apps.state.records import FORMAT_VERSION

_VERSION = "format_version"
_MAX_UNPACKED_BYTES = 64 * 2**20


def pack_model(model: Arrays) -> bytes:
    """The arrays and the format version. A small model is not worth compressing."""
    small = sum(array.nbytes + 300 for array in model.values()) < MAX_MODEL_BYTES // 8
    return _npz(model, compress=not small)


def unpack_model(data: bytes) -> Arrays:
    """The arrays as they were packed. ValueError if no `pack_model` wrote these bytes."""
    return _read(data)[0]


def model_for(learner: Learner[Any, Any], data: bytes) -> Arrays:
    """A model file of any format, ready for `learner.install`. ValueError if it is unusable."""
    arrays, version = _read(data)
    return learner.upgraded_model(arrays) if version == 1 else arrays


def seal_model(model: Arrays) -> bytes:
    """As a record's value. zstd unpacks several times as fast as the npz format's own deflate."""
    body = records.squeeze(_npz(model, compress=False))
    if len(body) > MAX_MODEL_BYTES:
        body = records.squeeze(_npz(model, compress=True))
    return records.seal(None, body)


def unseal_model(value: bytes) -> Arrays:
    """The reverse of `seal_model`."""
    return unpack_model(records.unsqueeze(records.unseal(value, records.NO_LINE)[1]))


def _npz(model: Arrays, compress: bool) -> bytes:
    file, arrays = BytesIO(), model | {_VERSION: np.array(FORMAT_VERSION)}
    (np.savez_compressed if compress else np.savez)(file, allow_pickle=False, **arrays)
    return file.getvalue()


def _read(data: bytes) -> tuple[Arrays, int]:
    try:
        with zipfile.ZipFile(BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MAX_UNPACKED_BYTES:
                raise ValueError(f"it unpacks to more than {_MAX_UNPACKED_BYTES:,} bytes")
            # Reading a member whole checks its CRC before NumPy parses any of it.
            model = {
                name.removesuffix(".npy"): np.lib.format.read_array(BytesIO(archive.read(name)))
                for name in archive.namelist()
            }
        version = model.pop(_VERSION).item()
    except KeyError:
        raise ValueError(f"not a saved model: it has no {_VERSION}") from None
    except Exception as error:  # Damage shows as any of a dozen kinds, which no library lists.
        raise ValueError(f"not a saved model: {error}") from None
    if version not in range(1, FORMAT_VERSION + 1):
        raise ValueError(
            f"the model has format version {version}, and this release reads up to {FORMAT_VERSION}"
        )
    return model, version
