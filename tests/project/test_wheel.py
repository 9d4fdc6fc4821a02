"""The wheel works with no checkout in sight."""

import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

from tests.samples import COMMUTE
from tests.servers import Server

ROOT = Path(__file__).parents[2]


def test_the_wheel_migrates_and_serves(tmp_path, monkeypatch):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    venv.create(home := tmp_path / "venv")
    [wheel], python = tmp_path.glob("*.whl"), home / "bin" / "python"
    subprocess.run(
        [sys.executable, "-m", "pip", "--python", python, "install", "-q", "--no-deps", wheel],
        check=True,
    )
    # It borrows our dependencies, but not our editable install, which is itself a .pth file.
    [packages] = home.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    found = subprocess.check_output(
        [python, "-c", "import service; print(service.__file__)"], text=True
    )
    assert found.startswith(str(home))

    with Server("sqlite:///qstead.db", program=[home / "bin" / "qstead"]) as server:
        agent = server.api.agent("td0", alpha=0.5, gamma=1, environment="Commute-v0")
        agent.learn(*COMMUTE)
        assert server.sql("SELECT value FROM state_values ORDER BY value") == [(2.0625,), (4.5,)]
        assert agent.run(episodes=3)["steps"] == 6
        assert "<script" in server.api.get(server.url).text
