import re
import subprocess
import sys
from contextlib import contextmanager


@contextmanager
def serving(project):
    """Each person's link, and the server's process under `process`."""
    command = [sys.executable, "-m", "judge_pipeline", "label", "--port", "0", "--project", project.root]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            lines = iter(server.stdout.readline, "")
            yield dict(re.match(r"(\S+) .*: (http\S+)", next(lines)).groups() for _ in range(3)) | {"process": server}
        finally:
            server.kill()


def saved(page):
    page.evaluate("saving")
