"""The examples in the README and the docs run, and show what they really print."""

import doctest
import re
import shutil
import sys
import textwrap
import types
from pathlib import Path

import pytest

import treedsl as td

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_on_a_page(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples" / "data", tmp_path / "examples" / "data")
    monkeypatch.chdir(tmp_path)
    module = types.ModuleType("page")  # Classes that a page defines need a module to belong to.
    monkeypatch.setitem(sys.modules, "page", module)
    text = page.read_text("utf-8")
    for block in BLOCK.finditer(text):
        language, source = block[2], textwrap.dedent(block[3])
        line = text.count("\n", 0, block.start(3))
        assert language, f"{page.name}, line {line}: name the block's language, if only as text"
        if language == "python":
            exec(compile("\n" * line + source, page, "exec"), vars(module))
        elif language == "pycon":
            test = doctest.DocTestParser().get_doctest(source, {}, page.name, str(page), line)
            test.globs = vars(module)
            report = []
            runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
            assert not runner.run(test, out=report.append, clear_globs=False).failed, "".join(
                report
            )
        elif language == "lisp":
            value = td.loads("\n" * line + source)
            assert td.loads(td.dumps(value)) == value
