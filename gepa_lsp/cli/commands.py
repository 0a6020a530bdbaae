"""The commands and their flags. Each imports its work when it is called, so that `serve` starts fast."""

import json
import math
from pathlib import Path
from typing import Any

import click

from gepa_lsp.cli.exits import Exit


class _Commands(click.Group):
    """Turns what a command returns or raises into an exit code."""

    def invoke(self, ctx: click.Context) -> None:
        from gepa_lsp.text.problems import BadInput

        try:
            code = super().invoke(ctx)
        except KeyboardInterrupt:
            code = Exit.INTERRUPTED
        except (BadInput, OSError) as error:
            from gepa_lsp.cli.terminal import explain

            explain(error)
            code = Exit.BAD_INPUT
        ctx.exit(code or Exit.DONE)


def _absolute(_context: click.Context, _parameter: click.Parameter, value: Any) -> Any:
    from os.path import abspath

    # Not `resolve`: a symlinked prompt takes its name and its config from where the link is.
    return tuple(Path(abspath(path)) for path in value) if isinstance(value, tuple) else value and Path(abspath(value))  # noqa: PTH100


def _existing(context: click.Context, parameter: click.Parameter, value: Any) -> Any:
    """A string in a source file is named FILE:NAME."""
    from gepa_lsp.text.address import file_of

    kind = click.Path(exists=True, dir_okay=isinstance(value, tuple))
    for path in value if isinstance(value, tuple) else [value]:
        kind.convert(str(file_of(Path(path))) if ":" in path else path, parameter, context)
    return _absolute(context, parameter, value)


def _json_object(_context: click.Context, _parameter: click.Parameter, value: str | None) -> dict[str, Any] | None:
    if value is None:
        return None
    example = 'Give an object, such as {"ticket": "My card was declined"}.'
    try:
        values = json.loads(value)
    except (ValueError, RecursionError) as error:
        raise click.BadParameter(f"This is not JSON ({error}). {example}") from None
    if not isinstance(values, dict):
        raise click.BadParameter(example)
    return values


def _finite(_context: click.Context, _parameter: click.Parameter, value: float | None) -> float | None:
    if value is not None and not math.isfinite(value):
        raise click.BadParameter("Give a number, such as 0.8.")
    return value


_SPLITS = ("train", "val", "test")
_FILE = click.Path(dir_okay=False)
_prompt = click.argument("prompt", type=click.Path(), callback=_existing)
_paths = click.argument("paths", nargs=-1, required=True, type=click.Path(), callback=_existing)
_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, and nothing else, on stdout.")
_no_cache = click.option("--no-cache", is_flag=True, help="Do not reuse the replies of earlier runs.")
_by = click.option("--by", metavar="COLUMN", help="Also give the score for each value of this column or dotted path.")
_run = click.option("--run", "run_id", metavar="ID", help="A run that `runs` lists. Default: the last optimization.")


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="gepa-lsp", message="gepa-lsp %(version)s")
def main() -> None:
    """Score and optimize prompt files with GEPA, from an editor or a terminal.

    Exit codes: 0 done, 1 a check or threshold failed, 2 bad input, 3 a model or scorer failed, 130 interrupted.
    """


@main.command()
@click.option("--stdio", is_flag=True, expose_value=False, help="Accepted for clients that pass it.")
def serve() -> None:
    """Run the language server on stdio."""
    from gepa_lsp.server.main import serve

    serve()


@main.command()
@_prompt
def init(**arguments: Any) -> None:
    """Write a config and a dataset to fill in."""
    from gepa_lsp.cli.starting import init

    init(**arguments)


@main.command()
@_prompt
@click.option("--count", type=click.IntRange(min=1), metavar="N", default=10, help="How many rows to ask for.")
def draft(**arguments: Any) -> Exit:
    """Have the reflection model propose dataset rows."""
    from gepa_lsp.cli.starting import draft

    return draft(**arguments)


@main.command()
@_paths
@click.option("--format", "style", type=click.Choice(["text", "github"]), default="text", help="github: annotations.")
@_json
def check(**arguments: Any) -> Exit:
    """Find problems in prompts, configs and datasets.

    Needs no config, calls no model and runs none of the project's code.
    """
    from gepa_lsp.cli.check import check

    return check(**arguments)


@main.command()
@_prompt
@click.option("--split", type=click.Choice(_SPLITS), default="val", help="The set to take the row from.")
@click.option("--row", type=click.IntRange(min=1), metavar="N", default=1, help="The row of that set, from 1.")
@click.option("--input", "values", metavar="JSON", callback=_json_object, help="Values to use instead of a row.")
@click.option("--judge", is_flag=True, help="Show the judge's request for the row instead.")
@_json
def render(**arguments: Any) -> None:
    """Show the exact request for one row."""
    from gepa_lsp.cli.render import render

    render(**arguments)


@main.command("eval")
@_paths
@click.option("--split", type=click.Choice([*_SPLITS, "all"]), help="Default: val, or all of a file's own testData.")
@click.option("--min-score", type=float, callback=_finite, help="Fail below this mean. Overrides [eval] min_score.")
@click.option("--against", metavar="GIT_REF", help="Fail on a regression from the prompt as it is at this commit.")
@click.option("--model", "models", metavar="NAME", multiple=True, help="Use this task model. Repeat it to compare.")
@click.option("--rescore", metavar="RUN", help="Score that run's stored outputs again, with no call to the task model.")
@_by
@click.option("--junit", type=_FILE, callback=_absolute, help="Also write the results as JUnit XML.")
@_no_cache
@_json
def evaluate(**arguments: Any) -> Exit:
    """Score prompts, or every prompt in a folder."""
    from gepa_lsp.cli.head_start import head_start

    with head_start() as start:
        from gepa_lsp.cli.evaluate import evaluate

        return evaluate(start, **arguments)


@main.command()
@_prompt
@click.option("--apply", is_flag=True, help="Write the best candidate into the prompt file.")
@click.option("--resume", is_flag=True, help="Continue the last optimization.")
@click.option("--run", "run_id", metavar="ID", help="With --resume, the run to continue.")
@click.option("--from", "from_id", metavar="RUN", help="Start from that run's best candidates, on today's files.")
@click.option(
    "--max-metric-calls",
    type=click.IntRange(min=1),
    metavar="N",
    help="The budget, instead of the config's. With --resume, a larger total for the run.",
)
@_no_cache
@_json
def optimize(**arguments: Any) -> Exit:
    """Search for a better prompt and show the diff."""
    from gepa_lsp.cli.optimize import optimize

    return optimize(**arguments)


@main.command()
@_prompt
@click.option("--apply", is_flag=True, help="Write the shortest text into the prompt file.")
@click.option("--resume", is_flag=True, help="Continue the last shortening.")
@click.option("--run", "run_id", metavar="ID", help="With --resume, the run to continue.")
@click.option(
    "--max-metric-calls", type=click.IntRange(min=1), metavar="N", help="The budget, instead of the config's."
)
@_no_cache
@_json
def shorten(**arguments: Any) -> Exit:
    """Find the shortest text that scores no worse."""
    from gepa_lsp.cli.optimize import optimize

    return optimize(**arguments, from_id=None, aim="shorten")


@main.command()
@_prompt
@click.option("--run", "run_id", metavar="ID", help="List this run's candidates instead.")
@_json
def runs(**arguments: Any) -> None:
    """List a prompt's stored runs, newest first."""
    from gepa_lsp.cli.stored import runs

    runs(**arguments)


@main.command()
@_prompt
@click.argument("first")
@click.argument("second")
@_json
def compare(**arguments: Any) -> None:
    """Compare two stored runs on the rows that they share."""
    from gepa_lsp.cli.compare import compare

    compare(**arguments)


@main.command()
@_prompt
@_run
@click.option("--candidate", type=click.IntRange(min=0), metavar="N", help="Default: the best. 0 is the original.")
@click.option("--force", is_flag=True, help="Apply it even over your own later edit of the same message.")
def apply(**arguments: Any) -> None:
    """Write a stored candidate into the prompt file."""
    from gepa_lsp.cli.apply import apply

    apply(**arguments)


@main.command()
@_prompt
@_run
@click.option("-o", "--output", type=_FILE, callback=_absolute, help="Default: NAME.report.html in the current folder.")
@_by
def report(**arguments: Any) -> None:
    """Write a run's report as one HTML page or, to FILE.md, a summary for a pull request."""
    from gepa_lsp.cli.stored import report

    report(**arguments)


@main.command()
@_prompt
@click.option("--keep", type=click.IntRange(min=0), metavar="N", default=5, help="How many of each kind to keep.")
@click.option("--run", "run_id", metavar="ID", help="Delete this run alone.")
@click.option("--dry-run", is_flag=True, help="List the runs, and delete nothing.")
def prune(**arguments: Any) -> None:
    """Delete a prompt's older runs."""
    from gepa_lsp.cli.stored import prune

    prune(**arguments)


@main.command()
def schema() -> None:
    """Print the JSON Schema of gepa.toml."""
    from gepa_lsp.cli.terminal import print_json
    from gepa_lsp.project.schema import json_schema

    print_json(json_schema(), indent=2)
