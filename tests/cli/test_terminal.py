from covaria.cli import terminal


def test_a_redirected_run_logs_now_and_then_while_it_works(capsys, monkeypatch):
    done = 0
    monkeypatch.setattr(terminal.time, "monotonic", lambda: done)
    with terminal.progress_bars() as progress:
        for done in range(1000):
            progress("Matching", done, 1000)
        lines = capsys.readouterr().err.splitlines()
        progress("Matching", 1000, 1000)
    assert lines[0] == "Matching: 2/1,000 after 0:00:02, about 0:16:38 left"
    assert 16 < len(lines) < 25
    assert capsys.readouterr().err == "Matching: 1,000/1,000 after 0:16:39\n"
