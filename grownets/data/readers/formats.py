"""Choosing a reader by a file's first bytes, and naming the formats that have none."""

import gzip
import io
import re
import zlib
from typing import Any

from grownets._util.errors import InputError
from grownets.data.readers.grid import MAX_BYTES, check_size

_TEXT = rb"(?:\xef\xbb\xbf)?\s*"
_OTHER_FORMATS = {
    "an old xls workbook, or one with a password": rb"\xd0\xcf\x11\xe0",
    "an OpenDocument file": rb"PK\x03\x04.{26}mimetypeapplication/vnd\.oasis",
    "compressed with bzip2": rb"BZh\d1AY",
    "compressed with xz": rb"\xfd7zXZ",
    "compressed with Zstandard": rb"\x28\xb5\x2f\xfd",
    "a 7z archive": rb"7z\xbc\xaf",
    "a RAR archive": rb"Rar!\x1a",
    "a tar archive": rb".{257}ustar[\0 ]",
    "an Arrow (Feather) file": rb"ARROW1\0|FEA1.{0,8}\0",
    "an Avro file": rb"Obj\x01",
    "an HDF5 file": rb"\x89HDF",
    "a NetCDF file": rb"CDF[\x01\x02\x05]",
    "a MATLAB file": rb"MATLAB \d\.\d MAT-file",
    "a NumPy file (npy or npz)": rb"\x93NUMPY|PK\x03\x04.{26}[\w .-]+\.npy",
    "a Python pickle": rb"\x80[\x02-\x05]",
    "an R data file (RDS or RData)": rb"RD[XA]\d\n|X\n\0\0\0",
    "an SQLite database": rb"SQLite format 3\0",
    "an SPSS file": rb"\$FL[23]@",
    "a Stata file": rb"<stata_dta>|[q-s][\x01\x02]\x01\0",
    "a SAS file": rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}",
    "a PDF document": rb"%PDF-",
    "an image (PNG, JPEG or GIF)": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a",
    "an ARFF file": _TEXT + rb"(?:%[^\n]*\n\s*)*(?i:@relation)\s",
    "JSON": _TEXT + rb"(?:\[\s*)?\{\s*\"[^\"]*\"\s*:|\[\s*\[",
    "HTML or XML": _TEXT + rb"<(?i:\?xml|!doctype|html|table)\b",
    "a LIBSVM (svmlight) file": rb"(?:#[^\n]*\n)*[-+\d.]+ (?:qid:\d+ )?(?:\d+:[-+\d.eE]+\s+){3}",
}
# An ARFF file can begin with pages of comments.
_BYTES_SEARCHED = 2**16


def unpack(content: bytes) -> bytes:
    """The content without any gzip compression. A format that has no reader is refused."""
    if content.startswith(b"\x1f\x8b"):
        try:
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(MAX_BYTES + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"it is not a sound gzip file: {error}") from error
        if len(content) > MAX_BYTES:
            raise InputError(f"it unpacks to more than the limit of {MAX_BYTES // 2**20} MiB")
    for name, signature in _OTHER_FORMATS.items():
        if re.match(signature, content[:_BYTES_SEARCHED], re.DOTALL):
            raise InputError(f"it is {name}: save the table as CSV, xlsx or Parquet")
    return content


def is_parquet(content: bytes) -> bool:
    return content.startswith(b"PAR1") and b"\0" in content


def read_parquet(content: bytes) -> Any:
    """The file as a DataFrame."""
    try:
        import pyarrow as pa
        import pyarrow.parquet as pq
    except ImportError as error:
        raise InputError('Parquet files need an extra: pip install "grownets[parquet]"') from error
    try:
        file = pq.ParquetFile(io.BytesIO(content))
        check_size(file.metadata.num_rows, file.metadata.num_columns)
        frame = file.read().to_pandas()
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError(f"it is not a sound Parquet file: {error}") from error
    named = [name for name in frame.index.names if name is not None and name not in frame]
    return frame.reset_index(named) if named else frame
