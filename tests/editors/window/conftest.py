import shutil
import subprocess
from uuid import uuid4

import pytest
from playwright.sync_api import expect

from tests.editors.tools import SERVER, environment
from tests.editors.vscode import vscode
from tests.support.desk import Desk, number

# Four commands that each have something to say, and then a run.
BURST = ["gepa.cancel", "gepa.cancel", "gepa.cancel", "gepa.disagree", "gepa.evaluate"]
KEYBINDINGS = [{"key": "ctrl+alt+9", "command": "runCommands", "args": {"commands": BURST}}]


@pytest.fixture(scope="package")
def workspace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workspace")
    (folder / "notes.txt").touch()
    return folder


@pytest.fixture(scope="package")
def session(workspace, tmp_path_factory):
    with vscode(tmp_path_factory.mktemp("home"), workspace, keybindings=KEYBINDINGS) as window:
        yield window


@pytest.fixture
def window(session, routing):
    yield session
    routing.release()
    session.tidy()


@pytest.fixture
def folder(workspace):
    """Its name is short and unlike the others, so that the palette finds its files first."""
    return workspace / uuid4().hex[:12]


@pytest.fixture
def prompt(window, folder, routing):
    """A prompt that has never run, in front."""
    file = routing.write(folder)
    window.open(file)
    return file


@pytest.fixture(scope="package")
def stored_run(tmp_path_factory, routing):
    file = routing.write(tmp_path_factory.mktemp("stored"))
    subprocess.run([SERVER, "optimize", file], env=environment(tmp_path_factory.mktemp("home")), check=True)
    return file


@pytest.fixture
def reviewing(window, folder, stored_run):
    """The best candidate of a finished run, open in the diff."""
    file = shutil.copytree(stored_run.parent, folder) / stored_run.name
    window.open(file)
    window.command("GEPA: Review candidates")
    expect(window.lens("Accept")).to_be_visible()
    return file


@pytest.fixture
def desk(window, folder, serve):
    """Four validation rows, of which the first fails, with the prompt in front."""
    desk = serve(Desk(folder)).write(val=4, test=2)
    desk.answer = lambda _, question: "yes" if number(question) else "no"
    window.open(desk.prompt)
    return desk
