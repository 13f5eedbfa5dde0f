import subprocess
import sys

import pandas as pd
import pytest

from memelm.core.files import spreadsheet_safe, staged_folder


def test_a_failure_leaves_earlier_results_whole(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(KeyboardInterrupt), staged_folder(tmp_path) as stage:
        (stage / "a").write_text("new")
        raise KeyboardInterrupt
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "old"}


def test_nothing_moves_if_one_file_cannot(tmp_path):
    (tmp_path / "b").mkdir()
    with pytest.raises(OSError, match="it is a folder"), staged_folder(tmp_path) as stage:
        for name in "abc":
            (stage / name).write_text("new")
    assert [path.name for path in tmp_path.iterdir()] == ["b"]


def test_a_stage_has_the_permissions_of_any_new_folder(tmp_path):
    """On Windows, files keep those of the folder that they were made in."""
    (tmp_path / "plain").mkdir()
    with staged_folder(tmp_path) as stage:
        assert stage.stat().st_mode == (tmp_path / "plain").stat().st_mode


WRITER = """
import sys
from memelm.core.files import staged_file
with staged_file(sys.argv[1]) as path:
    path.write_text("half")
    print(path, flush=True)
    input()
"""


def test_a_stage_is_removed_once_its_process_is_killed_and_not_before(tmp_path):
    (tmp_path / ".memelm-staging-notes").mkdir()
    command = [sys.executable, "-c", WRITER, tmp_path / "a"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as writer:
        half = tmp_path / writer.stdout.readline().strip()
        with staged_folder(tmp_path) as outer, staged_folder(tmp_path):
            assert half.exists() and outer.exists()
        writer.kill()
    assert half.exists()
    with staged_folder(tmp_path):
        pass
    assert [path.name for path in tmp_path.iterdir()] == [".memelm-staging-notes"]


def test_formulas_become_text_and_numbers_stay_numbers():
    table = spreadsheet_safe(pd.DataFrame({"=name": ["=1+1", "-1", "@x", "plain"], "n": [-1, 2, 3, 4]}))
    assert table.to_csv(index=False).split() == ["'=name,n", "'=1+1,-1", "-1,2", "'@x,3", "plain,4"]


def test_a_subfolder_joins_the_one_that_is_there(tmp_path):
    (tmp_path / "sub").mkdir()
    for name in "mine", "stale", "again":
        (tmp_path / "sub" / name).write_text("old")
    with staged_folder(tmp_path, replacing=["sub/stale", "sub/again"]) as stage:
        (stage / "sub").mkdir()
        (stage / "sub" / "again").write_text("new")
    assert {path.name: path.read_text() for path in (tmp_path / "sub").iterdir()} == {
        "mine": "old",
        "again": "new",
    }


def test_nothing_moves_if_a_file_has_a_subfolders_name(tmp_path):
    (tmp_path / "sub").write_text("old")
    with pytest.raises(OSError, match="it is a file"), staged_folder(tmp_path) as stage:
        (stage / "a").write_text("new")
        (stage / "sub").mkdir()
        (stage / "sub" / "b").write_text("new")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"sub": "old"}
