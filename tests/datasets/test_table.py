"""Tables given in Python, and their sources."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from small_table import CODES, FRAME, X, check, table


def test_arrays_and_frames():
    check(table(data=X, label=CODES))
    check(table(data=X.tolist(), label=list("bbaa")))
    check(table(data=np.c_[X, CODES], label=-1))
    check(table(data=FRAME.assign(note="x").convert_dtypes(), label="espèce", drop="note"))
    check(table(data=FRAME.iloc[:, :2], label=FRAME["espèce"].astype("category")))
    check(table(data=pd.DataFrame(np.c_[CODES, X]), label=0))
    for written, message in [
        ({"data": FRAME.convert_dtypes().replace(45, pd.NA), "label": -1}, "Row 4.*missing"),
        ({"data": FRAME.astype(object).replace(45, "x"), "label": -1}, "Row 4, column 'masse'"),
        ({"data": X, "label": ["a", None, "b", "b"]}, "Row 2.*needs a label"),
        ({"data": X, "label": [1, 2]}, r"4 rows, but labels of the shape \(2,\)"),
        ({"data": np.ma.masked_less(X, 0)}, "masked values"),
        ({}, "either a `path`"),
    ]:
        with pytest.raises(ValueError, match=message):
            table(**written)


@pytest.mark.parametrize(
    ("scale", "peer"), [("minmax", MinMaxScaler), ("standard", StandardScaler)]
)
def test_a_source_is_ordered_and_scaled_as_its_target(tmp_path, scale, peer):
    target = FRAME.assign(flat=0.1)
    source = target.assign(masse=2 * target["masse"])
    source.iloc[:, ::-1].to_csv(tmp_path / "s.csv", index=False)
    case = table(tmp_path, data=target, label="espèce", scale=scale, source="s.csv")
    scaler = peer().fit(target.drop(columns="espèce"))
    for ours, frame in [(case, target), (case.sources[0], source)]:
        assert_allclose(ours.data, scaler.transform(frame.drop(columns="espèce")), atol=1e-12)
        assert_array_equal(ours.truths[0].codes, CODES)
