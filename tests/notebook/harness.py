"""Real JupyterLab under headless Chromium, and a quicker IPython in this process."""

import contextlib
import functools
import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import nbformat
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from jupyter_client.manager import start_new_kernel
from traitlets.config import Config

import irnb.notebook
from tests.support import playwright, tool

ROOT = Path(irnb.__file__).parents[1]
PROGRAMS = ROOT / "tests" / "programs"
PATIENCE = 90_000  # milliseconds: the machine may be busy
SETTINGS = {
    "@jupyterlab/apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "@jupyterlab/docmanager-extension/plugin": {"autosave": False},
    "@jupyterlab/notebook-extension/tracker": {"windowingMode": "none"},
}


def program(name):
    return (PROGRAMS / name).read_text()


def environment(folder):
    """Jupyter's variables for using this checkout's kernel and extension, and none of the user's files."""
    data, source = folder / "data", Path(irnb.notebook.__file__).parent
    shutil.copytree(source / "kernelspec", data / "kernels" / "irnb", dirs_exist_ok=True)
    for package in source.glob("*/package.json"):
        name = json.loads(package.read_text())["name"]
        shutil.copytree(package.parent, data / "labextensions" / name, dirs_exist_ok=True)
    homes = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    homes += ("JUPYTERLAB_SETTINGS_DIR", "JUPYTERLAB_WORKSPACES_DIR")
    return {
        **{name: str(folder / name.lower()) for name in homes},
        "JUPYTER_PATH": str(data),
        "PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "widgets")]),
    }


def write_notebook(path, sources):
    book = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source) for source in sources])
    book.metadata.kernelspec = {"name": "irnb", "display_name": "irnb", "language": "python"}
    nbformat.write(book, path)
    return book


class Lab(contextlib.ExitStack):
    """`files` is the folder that the server shows. It serves Notebook 7 too, under /notebooks."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.files, self.token = folder, folder / "files", secrets.token_hex(16)

    def __enter__(self):
        from playwright.sync_api import expect

        chromium = tool("chromium", "chromium-browser", "google-chrome")
        expect.set_options(timeout=PATIENCE / 4)
        with contextlib.ExitStack() as stack:
            self._start_server(stack)
            driver = stack.enter_context(playwright())
            self.browser = driver.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
            stack.callback(self.browser.close)
            self.push(stack.pop_all())
        return self

    def _start_server(self, stack):
        self.files.mkdir()
        self.env = os.environ | environment(self.folder)
        for plugin, values in SETTINGS.items():
            path = Path(self.env["JUPYTERLAB_SETTINGS_DIR"], f"{plugin}.jupyterlab-settings")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(values))
        command = [
            sys.executable,
            "-m",
            "jupyterlab",
            "--no-browser",
            "--allow-root",
            "--expose-app-in-browser",
        ]
        command += ["--ip=127.0.0.1", "--port=0", f"--IdentityProvider.token={self.token}"]
        command += ["--LabApp.extension_manager=readonly", "--LanguageServerManager.autodetect=False"]
        command += ["--JupyterNotebookApp.expose_app_in_browser=True"]
        log = stack.enter_context((self.folder / "server.log").open("w"))
        server = subprocess.Popen(command, cwd=self.files, env=self.env, stdout=log, stderr=log)
        stack.callback(server.wait)
        stack.callback(server.terminate)
        record = Path(self.env["JUPYTER_RUNTIME_DIR"], f"jpserver-{server.pid}.json")
        deadline = time.monotonic() + PATIENCE / 1000
        while not (record.exists() and record.read_text().endswith("}")):
            assert server.poll() is None and time.monotonic() < deadline, Path(log.name).read_text()
            time.sleep(0.1)
        self.url = f"http://127.0.0.1:{json.loads(record.read_text())['port']}"

    @functools.cached_property
    def notebook(self):
        write_notebook(self.files / "shared.ipynb", [""])
        return self.open("shared.ipynb")

    def page(self, **options):
        """A new page, and the list of its console errors and of its requests to other hosts."""
        page = self.browser.new_context(viewport={"width": 1280, "height": 1400}, **options).new_page()
        page.set_default_timeout(PATIENCE)
        complaints = []
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on("console", lambda message: message.type == "error" and complaints.append(message.text))

        def refuse(route):
            complaints.append(f"request to {route.request.url}")
            route.abort()

        page.route(lambda url: url.startswith("http") and not url.startswith(self.url), refuse)
        return page, complaints

    def open(self, name):
        page, complaints = self.page()
        page.goto(f"{self.url}/lab/workspaces/{secrets.token_hex(4)}/tree/{name}?token={self.token}")
        return Notebook(page, complaints)


class Notebook:
    """`page` is Playwright's. `run` gives the cell as a locator, and `view` the live view in it."""

    def __init__(self, page, complaints):
        self.page, self.complaints = page, complaints
        self.wait_for_kernel()
        self._script("app.shell.collapseLeft()")

    def _script(self, body, argument=None):
        names = "const app = window.jupyterapp, panel = app.shell.currentWidget, book = panel.content;"
        return self.page.evaluate(f"async (argument) => {{ {names} {body} }}", argument)

    def wait_for_kernel(self):
        kernel = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
        self.page.wait_for_function(f"{kernel}?.status === 'idle'")
        self.page.locator("#jupyterlab-splash").wait_for(state="detached")

    def command(self, name, **arguments):
        self._script("await app.commands.execute(...argument)", [name, arguments])

    def reset(self):
        self._script(
            """const shared = book.model.sharedModel, count = shared.cells.length;
            shared.addCell({ cell_type: "code", source: "", metadata: { trusted: true } });
            shared.deleteCellRange(0, count);"""
        )
        self.page.set_viewport_size({"width": 1280, "height": 1400})
        self.complaints.clear()

    def cell(self, index):
        return self.page.locator(".jp-NotebookPanel").last.locator(".jp-Notebook .jp-Cell").nth(index)

    def add(self, source):
        """Put the text in a new last cell, without running it, and give that cell's index."""
        return self._script(
            """const shared = book.model.sharedModel;
            const empty = { cell_type: "code", metadata: { trusted: true } };
            if (shared.cells.at(-1).source) shared.addCell(empty);
            shared.cells.at(-1).source = argument;
            return (book.activeCellIndex = shared.cells.length - 1);""",
            source,
        )

    def edit(self, index, source):
        self._script("book.model.sharedModel.cells[argument[0]].source = argument[1];", [index, source])

    def run(self, source, index=None):
        """Run the text in a new cell, or in place of that at `index`, and wait until it has finished."""
        if index is None:
            index = self.add(source)
        self._script(
            """book.activeCellIndex = argument[0];
            book.activeCell.model.sharedModel.source = argument[1];
            await app.commands.execute("notebook:run-cell");""",
            [index, source],
        )
        return self.cell(index)

    def view(self, source, index=None):
        cell = self.run(source, index)
        errors = cell.locator('[data-mime-type="application/vnd.jupyter.stderr"]')
        assert not errors.count(), errors.first.inner_text()
        view = cell.locator(".irnb-live .irnb")
        view.first.wait_for()
        return view

    def python(self, expression):
        """The value of an expression in the kernel, which must be fit for JSON."""
        reply = self._script(
            """const request = { code: "", silent: true, user_expressions: { value: argument } };
            const future = panel.sessionContext.session.kernel.requestExecute(request);
            return (await future.done).content.user_expressions.value;""",
            f"__import__('json').dumps({expression}).encode().hex()",
        )
        assert reply["status"] == "ok", reply
        return json.loads(bytes.fromhex(reply["data"]["text/plain"].strip("'")))

    def theme(self, name):
        """Switch to "Light" or "Dark"."""
        self.command("apputils:change-theme", theme=f"JupyterLab {name}")
        self.page.locator(f'body[data-jp-theme-name="JupyterLab {name}"]').wait_for(state="attached")
        self.page.locator("#jupyterlab-splash").wait_for(state="detached")


class Kernel(contextlib.ExitStack):
    """A real kernel, without a browser. Jupyter's files go to `folder`."""

    def __init__(self, name, folder):
        super().__init__()
        with mock.patch.dict(os.environ, environment(folder)):
            self.manager, self.client = start_new_kernel(kernel_name=name, startup_timeout=120)
        self.callback(self.manager.shutdown_kernel, now=True)
        self.callback(self.client.stop_channels)

    def run(self, code):
        """The reply's content, and the messages that came with it."""
        messages = []
        reply = self.client.execute_interactive(
            code, output_hook=messages.append, timeout=120, stop_on_error=False
        )
        return reply["content"], messages

    def value(self, expression):
        _, messages = self.run(expression)
        [result] = [each["content"] for each in messages if each["msg_type"] == "execute_result"]
        return result["data"]["text/plain"]


class Shell(contextlib.ExitStack):
    """`run` gives IPython's result; `outputs` then holds the data of what the cell displayed."""

    def __enter__(self):
        main = sys.modules["__main__"]
        self.callback(sys.modules.__setitem__, "__main__", main)
        self.callback(InteractiveShell.clear_instance)
        self.ipython = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
        self.ipython.kernel = None  # that there is one makes views display as they do in a notebook
        irnb.notebook.load_ipython_extension(self.ipython)
        self.variables = self.ipython.user_ns
        self.variables["irnb"] = irnb
        return self

    def run(self, source, cell_id=None):
        with capture_output() as captured:
            result = self.ipython.run_cell(source, cell_id=cell_id)
        self.outputs, self.printed = [output.data for output in captured.outputs], captured.stdout
        self.complained = captured.stderr
        return result

    def text(self, source):
        """What a cell that must succeed shows as plain text."""
        self.run(source).raise_error()
        return "\n".join(output.get("text/plain", "") for output in self.outputs)

    def error(self, source):
        """The message of a cell that must fail with no Python traceback."""
        error = self.run(source).error_in_exec
        assert isinstance(error, irnb.Error), repr(error)
        assert "Traceback" not in self.printed
        return str(error)
