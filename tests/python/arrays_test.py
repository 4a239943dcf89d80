"""Every type and layout of NumPy array gives the same bits as a plain one."""

import ml_dtypes
import numpy as np
import pytest
from support import assert_close, assert_same, fails, normal

DTYPES = ["f8", "f4", "f2", ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2, "i1"]


def unaligned(array):
    return np.ndarray(array.shape, array.dtype, b"\0" + array.tobytes(), offset=1)


LAYOUTS = {
    "fortran": np.asfortranarray,
    "reversed": lambda array: array[::-1, ::-1].copy()[::-1, ::-1],
    "sliced": lambda array: np.repeat(array, 3, axis=1)[:, ::3],
    "unaligned and read-only": unaligned,
    "big-endian": lambda array: (
        array.view(f"u{array.itemsize}").byteswap().view(array.dtype.newbyteorder(">"))
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_layouts(client, dtype, layout):
    a, b = (3 * normal(6, 10)).astype(dtype), (3 * normal(10, 4)).astype(dtype)
    plain = client.matmul(a, b, out_dtype="float64").array
    assert_close(plain, a.astype("f8") @ b.astype("f8"))
    assert_same(client.matmul(LAYOUTS[layout](a), LAYOUTS[layout](b), out_dtype="float64").array, plain)

    stored = client.put(LAYOUTS[layout](a))
    assert stored.digest == client.put(a).digest
    assert_same(client.get(stored), a)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_over_several_chunks(client, layout):
    array = normal(1001, 777)
    assert_same(client.get(client.put(LAYOUTS[layout](array))), array)


def test_broadcast_and_mapped_arrays(client, tmp_path):
    a = np.broadcast_to(normal(5), (4, 5))
    np.save(tmp_path / "b.npy", normal(5, 3))
    assert_close(client.matmul(a, np.load(tmp_path / "b.npy", mmap_mode="r")).array, a @ normal(5, 3))


@pytest.mark.parametrize(
    ("a", "b", "result"),
    [
        ("f2", "f8", "f8"),
        (ml_dtypes.bfloat16, ml_dtypes.bfloat16, ml_dtypes.bfloat16),
        (ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2, ml_dtypes.bfloat16),
        ("i1", "i1", "i4"),
    ],
)
def test_result_types(client, a, b, result):
    assert_same(client.matmul(np.ones((2, 3), a), np.ones((3, 2), b)).array, np.full((2, 2), 3, result))


@pytest.mark.parametrize(
    ("operand", "message"),
    [
        (np.ones((2, 2), np.complex64), "b is complex64.*cast its .real and .imag"),
        (np.ones((2, 2), bool), "b is bool.*cast it to float32"),
        (np.ones((2, 2), np.longdouble), "b is float128.*cast it"),
        (np.ones((2, 2), ml_dtypes.float8_e4m3fnuz), "b is float8_e4m3fnuz.*cast it"),
        (np.ones((2, 2), object), "b is object"),
        (np.ma.masked_equal(np.eye(2), 0), r"b has masked elements.*b.filled\(0\)"),
        ([[1.0], [2.0, 3.0]], "b cannot be read as a dense array"),
        ("w", r"client.tensor\('w'\)"),
        (None, "b is None"),
    ],
)
def test_what_is_not_a_real_matrix_is_refused(client, operand, message):
    with fails("INVALID_ARGUMENT", message):
        client.matmul(np.eye(2), operand)
