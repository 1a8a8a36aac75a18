import os
import re
import shutil
import subprocess

import pytest

from espalier.contract.examples import EXAMPLES
from espalier.contract.settings import Settings
from tests.released.surface import codes_in_source
from tests.server import ESPALIER, ROOT, App


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
@pytest.mark.parametrize(
    "page",
    [
        *("README", "docs/api", "docs/decisions", "docs/audit", "docs/evidence"),
        *("docs/editing", "docs/ensembles", "docs/exchange", "docs/scorecards", "docs/risks"),
    ],
)
def test_the_examples_run_and_print_what_the_page_shows(page, tmp_path):
    text = (ROOT / f"{page}.md").read_text()
    script = "\n".join(re.findall(r"```bash\n(.*?)```", text, re.S))
    with App(tmp_path / "store") as server:
        script = "export no_proxy=127.0.0.1\n" + script.replace("http://127.0.0.1:8000", server.url)
        path = f"{ESPALIER.parent}{os.pathsep}{os.environ['PATH']}"
        environment = os.environ | {"PATH": path, "TMPDIR": str(tmp_path)}
        done = subprocess.run(
            ["sh", "-ec", script], cwd=ROOT, env=environment, capture_output=True, text=True
        )
    assert done.returncode == 0, done.stdout[-500:] + done.stderr
    assert '"version":' in done.stdout
    for shown in re.findall(r"```text\n(.*?)```", text, re.S):
        assert shown in done.stdout


def test_every_option_setting_and_code_is_in_the_reference():
    names = codes_in_source()
    names |= set(map(str.upper, Settings.model_fields))
    for options in EXAMPLES:
        names |= set(options.model_fields)
    reference = "".join(path.read_text() for path in (ROOT / "docs").glob("*.md"))
    assert {name for name in names if f"`{name}`" not in reference} == set()


def test_the_files_that_the_architecture_names_exist():
    named = re.findall(r"`([\w/]+\.py)`", (ROOT / "docs/architecture.md").read_text())
    rooms = [ROOT, *(ROOT / each for each in ("engine", "service", "client"))]
    rooms += [package for room in rooms[1:] for package in room.glob("espalier*")]
    assert len(named) > 20
    assert [name for name in named if not any((room / name).exists() for room in rooms)] == []
