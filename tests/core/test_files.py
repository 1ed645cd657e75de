from pathlib import Path

import pytest

from msop_harness.api import InputError, atomic_path, field_path, read_text, walk_leaves


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("5€", "utf-8"), ("é", "utf-8-sig"), ("Müller", "cp1252"), ("東京", "utf-16"), ("x" * 300_000 + "é.", "cp1252"),
     ("x" * 300_000 + "é", "utf-8"), ("ID3,a", "ascii"), ("a,b\n" * 40 + "\x1a", "ascii"), ("", "ascii")],
    ids=range(9),
)  # fmt: skip
def test_text_is_read_as_it_was_saved(tmp_path, text, encoding):
    (path := tmp_path / "a.txt").write_bytes(text.encode(encoding))
    assert read_text(path) == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Muñoz, Jamón ibérico", "cp1252"), ("Crème brûlée", "cp1252"), ("Bäckerei Müller, Größe", "cp1252"),
        ("Молоко", "cp1251"), ("領収書", "cp932"), ("上海市浦东新区", "gb18030"), ("영수증", "cp949"),
    ],
    ids=range(7),
)  # fmt: skip
def test_a_guess_is_announced_once_and_utf_8_is_none(work, text, encoding):
    for name in (encoding, "utf-8"):
        Path(f"{name}.csv").write_bytes(f"text;v\nx;{text}\n".encode(name))
        task = work.task(dataset={"path": f"{name}.csv"}, schema={"properties": {"v": {"type": "string"}}})
        said = work.cli("check", "--tasks", task).err
        assert said.count(f"is read as {name}, which is a guess") == (name == encoding)
        assert read_text(Path(f"{name}.csv")) == f"text;v\nx;{text}\n"


def test_a_missing_file_is_bad_input(tmp_path):
    with pytest.raises(InputError, match="Correct the path"):
        read_text(tmp_path / "nothing")


def test_a_write_that_fails_leaves_the_old_file_and_nothing_else(tmp_path):
    (path := tmp_path / "a").write_text("old")
    with pytest.raises(ZeroDivisionError), atomic_path(path) as partial:
        partial.write_text("new")
        raise ZeroDivisionError
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_field_paths():
    steps = [(), ("lines", 0, "price"), (3,), ("a.b", "€")]
    assert list(map(field_path, steps)) == ["$", "lines[].price", "[]", '["a.b"]["€"]']


def test_leaves_come_in_their_order_and_an_empty_list_is_one_only_on_request():
    value = {"lines": [{"price": 1}, None], "notes": []}
    scalars = [(("lines", 0, "price"), 1), (("lines", 1), None)]
    assert list(walk_leaves(value)) == scalars
    assert list(walk_leaves(value, empty=True)) == [*scalars, (("notes",), [])]
