"""Import the `module:name` of a check or a provider, from the project folder first."""

import importlib
import inspect
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from judge_pipeline.deadlines import OutOfTime, deadline
from judge_pipeline.errors import InputError
from judge_pipeline.hashing import digest
from judge_pipeline.judging.secrets import Redactor

# Long enough to load a model.
SECONDS_TO_IMPORT = 300


class UserCode(NamedTuple):
    target: Any
    # Of the module, and of the project's other modules that it imports: a helper can change a verdict too.
    source_digest: str


def load_user_code(root: Path, reference: str) -> UserCode:
    module_name, _, name = reference.partition(":")
    try:
        with _importing_from(root, module_name.partition(".")[0]) as own_modules, deadline(SECONDS_TO_IMPORT):
            module = importlib.import_module(module_name)
        target = getattr(module, name)
    except OutOfTime:
        raise InputError(f"pipeline.yaml: importing {reference} took over {SECONDS_TO_IMPORT} seconds.") from None
    except (Exception, SystemExit) as error:
        cause = Redactor().message(f"{type(error).__name__}: {error}")
        raise InputError(
            f"pipeline.yaml: cannot load {reference} ({cause}). "
            f"Define {name} in {module_name.replace('.', '/')}.py in the project folder, or in an installed package."
        ) from None
    modules = own_modules | {module_name: module}
    return UserCode(target, digest({name: _source(each) for name, each in modules.items()}))


@contextmanager
def _importing_from(root: Path, package: str) -> Iterator[dict[str, ModuleType]]:
    """Import afresh and leave no cached module, so that neither an edit nor another project meets stale code."""

    def is_own(name: str) -> bool:
        top = name.partition(".")[0]
        return (root / f"{top}.py").is_file() or any((root / top).glob("*.py"))

    same_name = [name for name in sys.modules if name.partition(".")[0] == package] if is_own(package) else []
    shadowed = {name: sys.modules.pop(name) for name in same_name}
    before, no_bytecode = set(sys.modules), sys.dont_write_bytecode
    own_modules: dict[str, ModuleType] = {}
    sys.path.insert(0, str(root))
    # Cached bytecode misses an edit made within the same second.
    sys.dont_write_bytecode = True
    importlib.invalidate_caches()
    try:
        yield own_modules
    finally:
        sys.path.remove(str(root))
        sys.dont_write_bytecode = no_bytecode
        own_modules.update({name: sys.modules.pop(name) for name in set(sys.modules) - before if is_own(name)})
        sys.modules.update(shadowed)


def _source(module: ModuleType) -> str:
    try:
        path = inspect.getsourcefile(module)
        return Path(path).read_text(encoding="utf-8", errors="replace") if path else ""
    except (OSError, TypeError):
        return ""
