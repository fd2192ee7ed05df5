import tracemalloc
from contextlib import suppress

import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from stairwise.deploy.protocol import pack, unpack
from stairwise.errors import InputError


def array(**fields):
    fields = {"__ndarray__": True, "data": bytes(8), "dtype": "<f4", "shape": [2]} | fields
    return msgpack.packb({"x": {key.encode(): value for key, value in fields.items()}})


@given(arrays.arrays(arrays.floating_dtypes() | arrays.integer_dtypes(), arrays.array_shapes(min_dims=0, min_side=0)))
def test_arrays_survive_in_any_layout(sent):
    got = unpack(pack({"outer": {"inner": sent.T}}))["outer"]["inner"]
    np.testing.assert_array_equal(got, sent.T, strict=True)


@given(st.integers(0, 45), st.binary(min_size=1, max_size=6))
def test_a_damaged_message_is_read_or_refused(place, damage):
    with suppress(InputError):
        assert isinstance(unpack(array()[:place] + damage + array()[place + len(damage) :]), dict)


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        ("{}", "binary"),
        (b"", "not msgpack"),
        (msgpack.packb([1]), "must be a map"),
        (msgpack.packb({1: 1}), "not msgpack"),
        (msgpack.packb({"x": msgpack.ExtType(1, b"")}), "extension"),
        (msgpack.packb({"x": "y" * 70_000}), "limits"),
        (b"\x81\xa1x" * 8 + b"\x80", "8 levels"),
        (b"\x91" * 5000, "limits"),
        (array(dtype="|O"), "dtype"),
        (array(dtype="<c8", shape=[1]), "dtype"),
        (array(dtype="f4,f4", shape=[1]), "dtype"),
        (array(dtype="<U0", data=b"", shape=[2**40]), "dtype"),
        (array(shape=[-1]), "shape"),
        (array(shape=[2**40]), "size"),
        (array(data=None), "size"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_message_is_refused_with_its_cause(frame, cause):
    with pytest.raises(InputError, match=cause):
        unpack(frame)


def test_many_small_lists_are_refused_before_they_fill_the_memory():
    frame = msgpack.packb({"x": [[[]] * 4000] * 1000})
    tracemalloc.start()
    with pytest.raises(InputError, match="20,000 items"):
        unpack(frame)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(frame)


def test_objects_are_not_sent():
    with pytest.raises(InputError, match="cannot carry object"):
        pack({"x": np.array([{}])})
