"""What binder/ does once the packages are in place."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import expect

from tests.notebook.harness import ROOT, Notebook


def test_after_post_build_jupyterlab_opens_on_the_tour(lab):
    shutil.copytree(ROOT / "notebooks", lab.files / "notebooks")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    subprocess.run([ROOT / "binder" / "postBuild"], cwd=ROOT, env=lab.env | {"PATH": path}, check=True)
    page, complaints = lab.page()
    page.goto(f"{lab.url}/lab?token={lab.token}")
    tour = Notebook(page, complaints)
    expect(tour.cell(0)).to_contain_text("What happens to a program")
    expect(tour.cell(1).locator(".jp-OutputArea img")).to_be_visible()
    assert tour.python("'ir' in get_ipython().magics_manager.magics['cell']")
    assert complaints == []
    page.context.close()
