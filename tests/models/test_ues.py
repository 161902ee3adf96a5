from semiblind.models.ues import SILENT_S, UeTable


def test_a_flood_of_ues_shares_no_slot_and_pushes_out_no_regular():
    table = UeTable(50, lambda slot: [slot])
    regular = table.visit("regular")
    for number in range(5000):
        table.visit(str(number))
        if number % 10 == 0:
            assert table.visit("regular") is regular
    assert sorted(slot for (slot,) in table) == list(range(50))


def test_a_silent_ue_is_forgotten_and_its_slot_used_again():
    table = UeTable(50, lambda slot: slot)
    table.visit("silent")
    for spell in range(1, 4):
        table.visit("talking")
        table.forget_silent(spell * (SILENT_S + 1))
    assert (table.get("silent"), table.get("talking"), table.visit("new")) == (None, 1, 0)
