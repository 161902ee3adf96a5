"""A model as the bytes of an npz file, which holds plain arrays and never runs code."""

import zipfile
import zlib
from io import BytesIO

import numpy as np

from semiblind.arrays import Arrays
from semiblind.contracts.limits import MAX_MODEL_BYTES
from semiblind.stream_apps.state.records import FORMAT_VERSION

_VERSION = "format_version"
_MAX_UNPACKED_BYTES = 64 * 2**20


def pack_model(model: Arrays) -> bytes:
    """The arrays and the format version. A small model is not worth compressing."""
    small = sum(array.nbytes + 300 for array in model.values()) < MAX_MODEL_BYTES // 8
    file, arrays = BytesIO(), model | {_VERSION: np.array(FORMAT_VERSION)}
    (np.savez if small else np.savez_compressed)(file, allow_pickle=False, **arrays)
    return file.getvalue()


def unpack_model(data: bytes) -> Arrays:
    """ValueError if `pack_model` of this format did not write these bytes."""
    try:
        with zipfile.ZipFile(BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MAX_UNPACKED_BYTES:
                raise ValueError(f"it unpacks to more than {_MAX_UNPACKED_BYTES:,} bytes")
            model = {
                name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name))
                for name in archive.namelist()
            }
        version = model.pop(_VERSION).item()
    except KeyError:
        raise ValueError(f"not a saved model: it has no {_VERSION}") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, MemoryError, RuntimeError, ValueError) as e:
        raise ValueError(f"not a saved model: {e}") from None
    if version != FORMAT_VERSION:
        raise ValueError(
            f"the model has format version {version}, and this release reads {FORMAT_VERSION}"
        )
    return model
