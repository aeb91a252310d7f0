"""Small files that stand for huge ones."""

import bz2
import gzip
import io
import lzma
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tfwpl
from tests.readers.test_other_tools import FRAME, zipped
from tests.readers.test_user_files import CSV, ROWS, TABLE, read
from tfwpl.data import load_corpus

BLANKS = CSV.encode() + b"\n" * 2**25
UNPACKED = "limit on unpacked size"


def workbook(rows, old=b"", new=b""):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(saved)
    with zipfile.ZipFile(saved) as archive:
        members = {name: archive.read(name).replace(old, new) for name in archive.namelist()}
    return zipped("a.xlsx", members)


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress])
def test_compressed_blank_lines(pack):
    with pytest.raises(tfwpl.InputError, match=UNPACKED):
        read("a.csv.gz", pack(BLANKS))


def test_blank_lines_within_the_limit_on_size():
    with pytest.raises(tfwpl.InputError, match="1,048,576 blank lines"):
        read("a.csv.gz", gzip.compress(BLANKS[: 2**21]))


@pytest.mark.parametrize("others", [{}, {"test.csv": CSV}])
def test_zips(others):
    with pytest.raises(tfwpl.InputError, match=UNPACKED):
        read(zipped("a.zip", {"train.csv": BLANKS, **others}))


def test_the_files_of_a_folder_share_one_limit():
    Path("data/a").mkdir(parents=True)
    for number in range(9):
        Path(f"data/a/{number}.txt.gz").write_bytes(gzip.compress(b"a" * 2**21))
    with pytest.raises(tfwpl.InputError, match=UNPACKED):
        read("data")


def test_a_large_file_of_ordinary_growth_is_read():
    rows = "".join(
        f"ticket {n} {'says the same thing again ' * 40},{n % 2}\n" for n in range(20_000)
    )
    Path("a.csv.gz").write_bytes(gzip.compress(f"text,label\n{rows}".encode()))
    pd.read_csv("a.csv.gz").to_parquet("a.parquet", compression="zstd", index=False)
    assert len(load_corpus("a.csv.gz").train) == len(load_corpus("a.parquet").train) == 20_000


def test_layers_of_packing():
    content = FRAME.to_parquet()
    for _ in range(2):
        content = gzip.compress(Path(zipped("layer.zip", {"a": content})).read_bytes())
    assert read("a.gz", content)[0] == ROWS
    with pytest.raises(tfwpl.InputError, match="packed over 4 times"):
        read("a.gz", gzip.compress(content))


def test_a_compressed_archive_is_not_held_in_memory():
    rng = np.random.default_rng(0)
    block = gzip.compress(rng.bytes(2**16) + bytes(2**23))
    Path("a.gz").write_bytes(gzip.compress(b"PK\x03\x04") + block * 24)
    tracemalloc.start()
    with pytest.raises(tfwpl.InputError, match="corrupt"):
        load_corpus("a.gz")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 24 * 2**23 / 1.5


def repeated(text, times):
    return pa.DictionaryArray.from_arrays(np.zeros(times, np.int8), [text])


@pytest.mark.parametrize("store_schema", [True, False])
@pytest.mark.parametrize(
    "column",
    [
        lambda: repeated("a", 5_000_000),
        lambda: repeated("a" * 2**21, 5_000),
        lambda: pa.ListArray.from_arrays([0, 5_000], repeated("a" * 2**21, 5_000)),
    ],
    ids=["rows", "one long value", "a list of it"],
)
def test_parquet(column, store_schema):
    table = pa.table({"text": column()})
    pq.write_table(
        table,
        "a.parquet",
        compression="zstd",
        store_schema=store_schema,
        write_statistics=False,
        dictionary_pagesize_limit=2**23,
    )
    assert Path("a.parquet").stat().st_size < 50_000
    with pytest.raises(tfwpl.InputError, match=UNPACKED):
        load_corpus("a.parquet")


def test_workbooks():
    with pytest.raises(tfwpl.InputError, match=UNPACKED):
        read(workbook(TABLE, b"</sheetData>", b" " * 2**25 + b"</sheetData>"))
    with pytest.raises(tfwpl.InputError, match="row beyond 1,048,576"):
        read(workbook(TABLE, b'<row r="10"', b'<row r="2000000000"'))
    corpus = load_corpus(workbook(TABLE, b'<row r="10"', b'<row r="1048576"'))
    assert list(corpus.train.places) == [*range(2, 10), 1_048_576]


def test_the_index_that_pandas_stores_is_no_column():
    FRAME.iloc[[3, 0, 1]].to_parquet("a.parquet")
    assert "__index_level_0__" in pq.read_schema("a.parquet").names
    assert load_corpus("a.parquet").columns.all_columns == ["text", "label"]
