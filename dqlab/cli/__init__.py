"""The `dqlab` command. A command's module is imported only to run it, so that `--help` needs only click."""

import collections
import gc
import importlib
import io
import sys

import click

from dqlab import __version__

# Where each command is, and its line in `dqlab --help`.
_COMMANDS = {
    "approve": ("dqlab.cli.check", "Accept a project's failed load, and learn from it."),
    "calibrate": ("dqlab.cli.calibrate", "Time every metric on this machine."),
    "check": ("dqlab.cli.check", "Check a FILE against rules, or a project's new loads."),
    "clean": ("dqlab.cli.repair", "Apply fixes to a FILE, and write a new file."),
    "discard": ("dqlab.cli.check", "Give up a project's failed load."),
    "fixes": ("dqlab.cli.repair", "Propose fixes for a FILE."),
    "impute": ("dqlab.cli.impute", "Fill the missing values of a FILE, and write a new file."),
    "init": ("dqlab.cli.init", "Start a project for a folder or a database."),
    "jobs": ("dqlab.cli.run", "List the jobs that were run, or show one."),
    "report": ("dqlab.cli.report", "Print the profile and the findings of a FILE."),
    "run": ("dqlab.cli.run", "Run the pipeline in a job.yaml on all cores."),
    "serve": ("dqlab.cli.serve", "Serve a dashboard of a FILE."),
    "suggest": ("dqlab.cli.suggest", "Learn rules from a FILE, or revise a project's."),
    "watch": ("dqlab.cli.watch", "Watch the landing folder of a feeds.yaml."),
}


class _LazyCommands(collections.UserDict):
    def __getitem__(self, name: str) -> click.Command:
        if (module := self.data[name][0]) not in sys.modules:
            # Modules are never garbage, and looking through them again and again is a tenth of the start.
            gc.disable()
            try:
                importlib.import_module(module)
            finally:
                gc.freeze()
                gc.enable()
        command: click.Command = getattr(sys.modules[module], name)
        return command


class _LazyGroup(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in _COMMANDS.items()])


@click.group(
    cls=_LazyGroup,
    commands=_LazyCommands(_COMMANDS),
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="dqlab")
def main() -> None:
    """Check the quality of tabular data."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A terminal that lacks a character shows its code instead.
        sys.stdout.reconfigure(errors="backslashreplace")
