import pytest

from barb_tui.preferences import MAX_HISTORY, Preferences


def test_two_apps_keep_each_other_s_choices_in_a_private_file(home):
    path = home / "preferences.json"
    one, other = Preferences(path), Preferences(path)
    one.set("theme", "light")
    other.add_to_history("hello")
    one.add_to_history("привет")
    later = Preferences(path)
    assert (later.get("theme"), later.history) == ("light", ["hello", "привет"])
    assert path.stat().st_mode & 0o777 == 0o600
    assert list(home.iterdir()) == [path]


def test_history_is_capped_and_has_each_line_once(tmp_path):
    path = tmp_path / "preferences.json"
    path.write_text(
        f'{{"version": 1, "history": {[str(n) for n in range(MAX_HISTORY)]}}}'.replace("'", '"')
    )
    preferences = Preferences(path)
    preferences.add_to_history("5")
    preferences.add_to_history("new")
    assert preferences.history == [*(str(n) for n in range(1, MAX_HISTORY) if n != 5), "5", "new"]


@pytest.mark.parametrize(
    ("content", "problem"),
    [('{"version": 2}', "a newer Barb wrote it"), ("{oops", "Remove it"), ("[]", "Remove it")],
)
def test_a_file_that_cannot_be_read_is_reported_and_left_alone(tmp_path, content, problem):
    path = tmp_path / "preferences.json"
    path.write_text(content)
    preferences = Preferences(path)
    preferences.set("theme", "light")
    assert problem in preferences.problem
    assert preferences.get("theme") == "light"
    assert path.read_text() == content
