import numpy as np
import pyarrow as pa
import pytest

from stairwise.data.lerobot.arrow import to_arrow, to_numpy


@pytest.mark.parametrize("shape", [(5, 1), (5, 3), (5, 2, 4)])
def test_rows_from_the_middle_of_a_column_come_back(shape):
    rows = np.random.default_rng(0).random(shape, np.float32)
    np.testing.assert_array_equal(to_numpy(pa.chunked_array([to_arrow(rows)[1:4]])), rows[1:4], strict=True)


@pytest.mark.parametrize(
    ("rows", "size"), [([[1, 2], [3]], -1), ([[1, 2], None], -1), ([[1, 2], None], 2), ([[], []], -1), ([], 2)]
)
def test_ragged_missing_and_empty_lists_are_no_array(rows, size):
    assert to_numpy(pa.chunked_array([rows], pa.list_(pa.int64(), size))) is None


def test_missing_text_is_empty():
    assert to_numpy(pa.chunked_array([["lift", None]])).tolist() == ["lift", ""]
