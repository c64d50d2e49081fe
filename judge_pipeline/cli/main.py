"""The `judge-pipeline` command. Whatever ends it early ends it with a short message."""

import signal
import sys

from judge_pipeline.errors import causes
from judge_pipeline.garbage import collect_garbage_seldom

INTERRUPTED = 130


def main() -> None:
    collect_garbage_seldom()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        # Ctrl-C may come while the libraries load.
        from judge_pipeline.cli.app import build_app

        build_app(sys.argv[1:])()
    except BaseException as error:
        if any(isinstance(each, KeyboardInterrupt) for each in causes(error)):
            print("Stopped. Nothing stored is lost, and the same command goes on from here.", file=sys.stderr)
            sys.exit(INTERRUPTED)
        if isinstance(error, Exception):
            from judge_pipeline.cli.failures import exit_with_message

            exit_with_message(error)
        raise
