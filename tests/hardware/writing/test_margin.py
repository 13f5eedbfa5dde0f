import numpy as np
import pytest

import memelm
from memelm import Design, DynamicArray, Selector, write_margin
from memelm.hardware.writing.lumped_tile import LumpedTile
from memelm.hardware.writing.margin import far_corner_pulse

# The shape and the wires of test_dynamic_array.py, whose compiled pulses then serve here.
SMALL = {"tile_rows": 3, "tile_cols": 5, "r_row": 200.0, "r_col": 350.0, "r_driver": 90.0, "r_sense": 60.0}
PASSIVE = Design(array={"tile_rows": 64, "tile_cols": 64, "r_row": 2.5, "r_col": 2.5})


def with_scheme(design, scheme, **loop):
    return design.updated({"device.write_verify": {"scheme": scheme, **loop}})


def all_on(margin, own):
    """The margin's tile, cell by cell, with its far corner in this state."""
    states, wires = np.full(margin.shape, margin.cell.states[1]), margin.wires
    states[0, -1] = own
    ohms = wires.r_row, wires.r_col, wires.r_driver, wires.r_sense
    return DynamicArray(margin.cell.device, states, *ohms, access=margin.cell.access)


@pytest.mark.parametrize(
    ("keys", "access"), [({}, None), ({}, Selector()), ({"cell.memristor.model": "gap"}, None)], ids=str
)
def test_the_write_voltage_is_the_least_that_carries_the_far_corner_across(keys, access):
    margin = write_margin(with_scheme(Design(array=SMALL).updated(keys), "third"), access=access)
    (off, on), cell = margin.cell.states, margin.cell
    for sign, start, end in (1, off, on), (-1, on, off):
        needed = margin._case("third").voltages[sign < 0]
        short, enough = (
            all_on(margin, start).pulse(0, 4, sign * share * needed, cell.pulses * cell.width(sign), "third")
            for share in (0.98, 1.02)
        )
        assert sign * short.states[0, 4] < sign * end <= sign * enough.states[0, 4]


def test_the_disturbance_follows_from_the_worst_bystander_of_the_whole_tile():
    margin = write_margin(with_scheme(Design(array=SMALL | {"r_row": 600.0}), "half"))
    (off, on), case, highest = margin.cell.states, margin._case("half"), 0
    for line in np.s_[0, :], np.s_[:, 4]:
        states = np.full((3, 5), on)
        states[line] = off
        array = DynamicArray(margin.cell.device, states, 600.0, 350.0, 90.0, 60.0)
        highest = max(highest, np.delete(array.read(0, 4, margin.voltage, "half").voltages, 4).max())
    # VTEAM's rate, times the width, times the slope of the conductance at g_max, over the range.
    per_pulse = 1e3 * (highest / 0.5 - 1) ** 3 * 0.5e-3 * np.log(156.25) * 100 / 99
    assert case.disturbance == pytest.approx((highest, per_pulse, 50 * 6 * per_pulse), rel=0.1)
    assert case.disturbance.voltage == pytest.approx(highest, rel=1e-5) and per_pulse > 0


def test_a_long_row_needs_the_voltage_of_a_lossy_line():
    """Under V/2 with ideal columns, the far cell gets V/2 (1 + sech θ) while it draws as much as the rest."""
    margin = write_margin(with_scheme(Design(array={"r_row": 0.01}), "half"), 1000, 1024)
    table, theta = margin.map().set_index(["row", "col"]), 1024 * np.sqrt(0.01 * 100e-6)
    assert table.voltage[0, 1023] / margin.applied == pytest.approx(0.5 + 0.5 / np.cosh(theta), abs=2e-3)
    assert table.voltage[0, 0] / margin.applied == pytest.approx(1, abs=2e-3)


@pytest.mark.parametrize("scheme", ["half", "third", "floating"])
def test_merged_lines_give_the_voltages_of_the_whole_tile(scheme):
    margin = write_margin(PASSIVE.updated({"array.r_col": 1.0, "array.r_driver": 20.0}), 150, 90)
    on = margin.cell.states[1]
    whole = all_on(margin, on).read(40, 70, 1.0, scheme).voltages
    tile = LumpedTile(margin.cell, margin.wires, (150, 90), (40, 70), scheme)
    merged = tile.solve(tile.states(on, on), 1.0).device
    assert merged[tile.selected] == pytest.approx(whole[40, 70], abs=1e-3)
    assert merged[tile.selected[0], 0] == pytest.approx(whole[40, 0], abs=1e-3)
    assert merged[0, 0] == pytest.approx(whole[0, 0], abs=1e-3)


def test_the_largest_tile_is_where_writing_ends():
    margin = write_margin(PASSIVE)
    sides = margin.table().largest_tile
    assert sides["floating"] < sides["half"] < 64 <= sides["third"]
    assert (margin.writable, margin.scheme) == (True, "third") and margin.margin > 0
    for scheme in "half", "third":
        fits, too_large = (
            write_margin(with_scheme(PASSIVE, scheme), side, side)
            for side in (sides[scheme], sides[scheme] + 8)
        )
        assert fits.writable and not too_large.writable
        assert fits.margin >= 0 > too_large.margin and "cannot be written" in too_large.verdict


def test_a_transistor_makes_a_large_tile_writable_and_a_low_supply_does_not():
    large = PASSIVE.updated({"array.tile_rows": 256, "array.tile_cols": 256})
    assert not write_margin(large).writable
    margin = write_margin(large.updated({"array.r_access": 1e3}))
    assert margin.writable and margin.basis == "assumed" and "sky130" in margin.verdict
    weak = write_margin(with_scheme(PASSIVE, "third", max_voltage=0.6))
    assert not weak.writable and "a driver gives 600 mV" in weak.verdict


def test_every_preset_can_be_written():
    names = ["default", "textbook", "macro", "rram-milo", "rram-wan", "pcm-joshi", "pcm-nandakumar"]
    assert [name for name in names if not write_margin(Design.preset(name)).writable] == []


def test_the_read_margin_loses_the_sneak_current_of_the_closed_form():
    margin, sneak = write_margin(Design(), 40, 100), 39 * 99 / 139
    assert margin.read_margin() == pytest.approx(1)
    assert margin.read_margin("floating") == pytest.approx(1 - sneak, rel=1e-4)


def test_the_margin_is_in_the_specification_and_drawn_as_a_map():
    from memelm.report.write_margin import margin_plot

    X = np.random.default_rng(0).normal(size=(20, 4))
    model = memelm.ELMClassifier(6, hardware=PASSIVE.chip(), random_state=0).fit(X, X[:, 0] > 0)
    sheet, margin = memelm.specification(model, PASSIVE, X), write_margin(PASSIVE, 5, 12)
    assert sheet.value["Write voltage"] == margin.voltage
    assert sheet.note["Write margin"].startswith("A tile of 5 x 12 can be written")
    plot = margin_plot(margin)
    assert tuple(plot.table.loc[plot.table.voltage.idxmin(), ["row", "col"]]) == (0, 11)
    assert plot.figure().axes[0].yaxis_inverted()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: write_margin(Design()), "Give rows, or array.tile_rows"),
        (lambda: write_margin(PASSIVE, 64, 0), "Give cols"),
        (lambda: write_margin("default"), "must be a Design"),
        (lambda: write_margin(PASSIVE).largest_tile("quarter"), "scheme must be one of"),
        (lambda: with_scheme(PASSIVE, "quarter"), "'half', 'third' or 'floating'"),
    ],
)
def test_a_bad_question_gets_one_line(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_the_command_checks_a_saved_chips_far_corner_in_ngspice(tmp_path, capsys, ngspice):
    from memelm.cli.verify import command

    X = np.random.default_rng(0).normal(size=(20, 4))
    design = Design(array=SMALL)
    model = memelm.ELMClassifier(6, hardware=design.chip(), random_state=0).fit(X, X[:, 0] > 0)
    memelm.save(model, tmp_path / "model.npz")
    command(tmp_path / "model.npz", pulse=True)
    assert "Passed: states differ" in (said := capsys.readouterr().out) and "all 3 x 5 states" in said
    assert abs(far_corner_pulse(design, model.layer_.array).change[0, 4]) > 0.4
