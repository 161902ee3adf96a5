import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from semiblind.errors import UserError
from semiblind.measurements.recordings.decoupling import read_decoupling


@pytest.mark.parametrize(
    ("workbook", "as_csv", "rows"),
    [
        ("Dataset_Blind_Decoupling_All.xls", "labelled_1_ue.csv", 3843),
        ("Measurements_2600_28GHz.xlsx", "dual_band.csv", 1571),
    ],
)
def test_the_published_workbooks_are_read_as_they_are(data, workbook, as_csv, rows):
    recording = read_decoupling(data / "decoupling" / workbook)
    expected = pd.read_csv(data / "decoupling" / as_csv)
    found = {"P_sub6": recording.sub6.rsrp_dbm, "K_sub6": recording.sub6.k_db}
    if "P_mmw_cell_1" in expected:
        found |= {"P_mmw": recording.mmwave.rsrp_dbm, "K_mmw": recording.mmwave.k_db}
    assert len(recording) == rows
    for prefix, values in found.items():
        assert_allclose(values, expected.filter(like=prefix))
    assert_array_equal(recording.classes, expected["Class"])


def test_aps_are_ordered_by_their_number(save):
    recording = read_decoupling(save("P_sub6_cell_10,P_sub6_cell_2,Class\n-10,-2,1\n"))
    assert_array_equal(recording.sub6.rsrp_dbm, [[-2, -10]])


def test_k_and_a_rows_class_or_28_ghz_values_may_be_absent(save):
    recording = read_decoupling(save("P_sub6_cell_1,P_mmw_cell_1,Class\n-80,-100,\n-81,,2\n"))
    assert (recording.sub6.k_db, recording.mmwave.k_db, recording.position_m) == (None, None, None)
    assert_array_equal(recording.mmwave.rsrp_dbm, [[-100], [np.nan]])
    assert_array_equal(recording.classes, [0, 2])


def test_letter_case_does_not_split_a_cluster(save):
    recording = read_decoupling(
        save("cluster,P_sub6_cell_1,Class\nPark,-9,1\nPARK,-9,1\nmall,-9,1\n")
    )
    assert recording.cluster == ["Park", "Park", "mall"]


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("P_sub6_cell_1", "nothing to learn from"),
        ("P_mmw_cell_1", "no 2.6 GHz RSRP"),
        ("P_sub6_cell_1,K_mmw_cell_1", "but no P_mmw_cell_1"),
        ("P_sub6_cell_1,ID_sub6_cell_1,K_sub6_cell_2", "but no P_sub6_cell_2"),
        ("P_sub6_cell_1,Class,lat", "has the column lat but not lon"),
        (",".join(f"P_sub6_cell_{ap}" for ap in range(257)), "257 APs; the limit is 256"),
    ],
    ids=lambda text: text[:40],
)
def test_columns_that_do_not_go_together_are_refused(save, header, message):
    with pytest.raises(UserError, match=message):
        read_decoupling(
            save(f"{header}\n-80{',1' * header.count(',')}\n".replace(",1" * 256, ",-80" * 256))
        )
