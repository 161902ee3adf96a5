import pytest

from semiblind.models.ues import SILENT_S, FairShares, Ue, UeTable


def test_a_flood_of_ues_shares_no_slot_and_pushes_out_no_regular():
    table = UeTable(50, Ue)
    regular = table.visit("regular")
    for number in range(5000):
        table.visit(str(number))
        if number % 10 == 0:
            assert table.visit("regular") is regular
    assert sorted(ue.slot for ue in table) == list(range(50))


def test_a_silent_ue_is_forgotten_and_its_slot_used_again():
    table = UeTable(50, Ue)
    table.visit("silent")
    for spell in range(1, 4):
        table.visit("talking")
        table.forget_silent(spell * (SILENT_S + 1))
    assert (table.get("silent"), table.get("talking").slot, table.visit("new").slot) == (None, 1, 0)


def test_a_busy_ue_counts_as_three_others_and_drives_in_turn_count_in_full():
    crowd = (["busy"] * 100 + [f"ue-{n}" for n in range(25)]) * 10
    weights = FairShares().weigh(crowd)[250:]
    assert sum(weights) == pytest.approx(8 * (25 + 3))
    assert set(FairShares().weigh([str(row // 260) for row in range(3000)])) == {1}
