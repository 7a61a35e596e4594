from loaderlab.lessons.start_here.environment import check_environment


def test_a_failed_trial_becomes_a_row_with_its_remedy(tmp_path, monkeypatch):
    assert check_environment().ok
    (tmp_path / "file").touch()
    monkeypatch.setenv("LOADERLAB_CACHE", str(tmp_path / "file" / "cache"))
    machine = check_environment()
    assert [row.subject for row in machine.rows if row.remedy] == ["Lesson data"]
    assert not machine.ok and "needs attention" in repr(machine)
