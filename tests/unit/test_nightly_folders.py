import shutil
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from rig.errors import BenchError, UsageError
from rig.nightly.folders import create_run, hold, prune
from rig.result import Result


def add_run(folder, day):
    run = create_run(folder, datetime(2025, 3, day, tzinfo=UTC))
    for name in ("results.json", "junit.xml", "pytest.log", ".results.json.12.partial"):
        (run / name).write_text("")
    result = Result("passed", "", "a.html", 1, None, (), 0, "", {}, 1, 2, codes=b"a")
    result.save(run / "suite/test_a/1")
    result.save(run / "sweep/1-a")
    replace(result, output_name="LOGS/DATA.TXT", prints=b"saved").save(run / "survey/1-clean")
    replace(result, output_name=None).save(run / "latency/1-a")
    for name in ("coverage/lcov.info", "fuzz/a-0123abcd.case", "fuzz.log"):
        (run / name).parent.mkdir(exist_ok=True)
        (run / name).write_text("")
    return run


def files(folder):
    return {path for path in folder.rglob("*") if path.is_file()}


def test_the_newest_runs_are_kept(tmp_path):
    runs = [add_run(tmp_path, day) for day in (1, 2, 3, 4)]
    assert prune(runs[-1], keep=5) == []
    assert sorted(tmp_path.iterdir()) == runs
    assert prune(runs[-1], keep=2) == []
    assert sorted(tmp_path.iterdir()) == runs[2:]


def test_runs_in_one_second_stay_apart_and_in_order(tmp_path):
    runs = [add_run(tmp_path, 1) for _ in range(12)]
    prune(runs[-1], keep=3)
    assert set(tmp_path.iterdir()) == set(runs[-3:])


def test_the_current_run_stays_although_the_clock_went_back(tmp_path):
    add_run(tmp_path, 9)
    current = add_run(tmp_path, 1)
    prune(current, keep=1)
    assert list(tmp_path.iterdir()) == [current]


def test_only_what_a_night_wrote_is_deleted(tmp_path):
    folder, elsewhere = tmp_path / "nightly", tmp_path / "elsewhere"
    folder.mkdir()
    elsewhere.mkdir()
    old = add_run(folder, 1)
    written = files(old)
    shutil.copytree(old, folder / "2025-01-01T000000Z")
    add_run(folder, 2).rename(folder / "the-odd-night")
    linked = add_run(elsewhere, 3)
    (folder / linked.name).symlink_to(linked)
    (old / "explore").symlink_to(linked / "sweep")
    (old / "suite/link").symlink_to(linked / "suite")
    for path in (folder / "notes.txt", old / "notes.txt", old / "suite/test_a/1/scope.png"):
        path.write_text("mine")
    current = add_run(folder, 4)
    before = files(tmp_path)
    assert prune(current, keep=1) == [old]
    assert before - files(tmp_path) == written


def test_one_night_at_a_time(tmp_path):
    with hold(tmp_path), pytest.raises(BenchError, match="another night"), hold(tmp_path):
        pass
    with hold(tmp_path):
        pass


def test_a_file_is_no_nightly_folder(tmp_path):
    (tmp_path / "file").write_text("mine")
    with pytest.raises(UsageError, match="cannot use"), hold(tmp_path / "file"):
        pass
