"""Every limit, each set above what real models need. docs/formats.md lists them for users."""

from tb_ckpt_plugin.errors import TooLarge

MIB = 1 << 20

#: An index, header, pickle, graph or object graph, after decompression.
HEADER_BYTES = 256 * MIB
#: The `.metadata` of a PyTorch distributed checkpoint. A chunk takes about 150 bytes.
CHUNK_INDEX_BYTES = 2048 * MIB
VARIABLES = 2_000_000
#: All the keys of one checkpoint together; shared prefixes let a small index spell out far more.
NAME_BYTES = 512 * MIB
#: NumPy 1 allows no more axes.
RANK = 32
#: Elements of one tensor, which keeps every index exact in a browser.
ELEMENTS = 1 << 48
#: The ranks that wrote one DeepSpeed checkpoint.
PROCESSES = 200_000
#: The depth of containers within containers.
NESTING = 100
#: A tensor that can only be decoded whole: compressed, varint-coded or text.
DECODED_BYTES = 1024 * MIB
#: The instructions of one pickle, and the objects visited in it. A tensor takes about 30.
PICKLE_STEPS = 5_000_000
#: In one header, index or config. A tensor takes about 10.
JSON_VALUES = 10_000_000
#: The total size of a PyTorch file's views that repeat values, beyond four times the file's size.
REPEATED_BYTES = 1024 * MIB
#: The keys of one Orbax store: 1,024 devices and 4,000 arrays make 4 million.
CHUNKS = 16_000_000
#: Chunks that a store's arrays need and that it does not have.
ABSENT_CHUNKS = 250_000
#: The nodes of one Orbax store's index together, after decompression.
INDEX_BYTES = 2048 * MIB
#: How far back a zstd stream may refer. Its highest level needs this much.
WINDOW_BYTES = 128 * MIB
#: How long the HDF5 library may work without asking for more of a file.
HDF5_SECONDS = 10.0
#: Plain values shown for a checkpoint, and the length of each.
DETAILS = 1_000
DETAIL_CHARACTERS = 2_000

#: What one request or command returns. The Python API returns a selection of any size.
SLICE_BYTES = 256 * MIB
SLICE_TEXT_ELEMENTS = 1_000_000
SELECTION_CHARACTERS = 1_000
HISTOGRAM_BINS = 100_000
#: Elements of one row in the Rows mode.
ROW_ELEMENTS = 4_000_000
#: The rows that the Rows mode lists and exports: those that moved most, or the largest.
LISTED_ROWS = 1_000_000
#: A vocabulary file.
VOCABULARY_BYTES = 128 * MIB
#: Up to this shorter side and size a spectrum is exact. Past them it is estimated, up to the third.
EXACT_SPECTRUM_SIDE = 4_096
EXACT_SPECTRUM_ELEMENTS = 1 << 27
SPECTRUM_SIDE = 131_072
#: The runs of one table of whole models.
RUNS_COMPARED = 300
#: How long one rename rule may take over all names.
REGEX_SECONDS = 2.0

SCAN_DEPTH = 32
SCAN_FOLDERS = 200_000


def require(amount: int, limit: int, what: str) -> None:
    """Refuse `amount` past `limit`. `what` reads like "model.pt: the number of variables"."""
    if amount > limit:
        raise TooLarge(f"{what} is {amount:,}, over the limit of {limit:,}")
