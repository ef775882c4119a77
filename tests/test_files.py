import os

import pytest

import treedsl as td

TREE = td.Tree(td.Leaf("é"))


def test_a_file_is_the_text_in_utf8(tmp_path):
    path = tmp_path / "tree.sexp"
    td.dump(TREE, str(path))
    assert path.read_bytes() == td.dumps(TREE).encode()
    assert td.load(path) == TREE
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_a_byte_order_mark_and_other_line_ends(tmp_path, newline):
    (tmp_path / "t").write_text(td.dumps(TREE), "utf-8-sig", newline=newline)
    assert td.load(tmp_path / "t") == TREE


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16"])
def test_another_encoding_is_refused(tmp_path, encoding):
    (tmp_path / "t").write_text(td.dumps(TREE), encoding)
    with pytest.raises(td.ParseError, match="Save it again as UTF-8"):
        td.load(tmp_path / "t")


def test_an_error_names_the_file(tmp_path):
    (tmp_path / "churn.sexp").write_text("(tree\n  (lef 1))")
    with pytest.raises(td.ParseError, match="churn.sexp, line 2, column 3"):
        td.load(tmp_path / "churn.sexp")


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    path = tmp_path / "tree.sexp"
    path.write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="tree.sexp"):
        td.dump(TREE, path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
def test_a_link_and_a_mode_survive_replacement(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.touch(0o600)
    link.symlink_to(real)
    td.dump(TREE, link)
    assert link.is_symlink()
    assert (td.load(real), real.stat().st_mode & 0o777) == (TREE, 0o600)


def test_swapped_arguments_and_absent_folders(tmp_path):
    with pytest.raises(td.TreeDSLError, match="expected a path"):
        td.dump(tmp_path / "t", TREE)
    with pytest.raises(FileNotFoundError, match="tree.sexp"):
        td.dump(TREE, tmp_path / "absent" / "tree.sexp")
