"""Makes a command of each options class: it calls the function, prints and sets the exit code."""

import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from inspect import Parameter, Signature
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

import misjudge
from misjudge.commands import options
from misjudge.commands.options.base import Form, Option, Options, Panel
from misjudge.core import InputError, JudgeError
from misjudge.core.text import printable

Keywords = Mapping[str, Any]
# The first three are the results of a gate.
EXIT_CODES = {"pass": 0, "fail": 1, "inconclusive": 3, "bad input": 2, "error": 3, "Ctrl-C": 130}
_AUDIT_GATE = "Exit 1 if a finding fails, 3 if partial or inconclusive."
_ANALYZE_GATE = "Exit 1 if a finding fails, 3 if nothing is conclusive."
_COMPARE_GATE = "Exit 1 on a real regression; 3 if not all could be compared."


@contextmanager
def _exit_codes() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        _stop(f"Error: {error}", error, EXIT_CODES["bad input"])
    except JudgeError as error:
        _stop(f"Error: {error}", error, EXIT_CODES["error"])
    except KeyboardInterrupt as error:
        message = "Stopped. The replies so far are stored: run it again to resume."
        _stop(message, error, EXIT_CODES["Ctrl-C"])
    except (BrokenPipeError, typer.Exit):
        # The first comes with `| head`. Typer ends quietly then.
        raise
    except Exception:
        # Python's own exit code for a crash is 1, which would read as a failed gate.
        traceback.print_exc()
        raise typer.Exit(EXIT_CODES["error"]) from None


def _stop(message: str, error: BaseException, code: int) -> NoReturn:
    typer.echo(printable("\n".join([message, *getattr(error, "__notes__", ())])), err=True)
    raise typer.Exit(code) from None


def _print_report(report: Any, given: Keywords, gate: bool) -> None:
    from misjudge.render.terminal import print_report

    print_report(report, given["out"], with_gate=gate)
    if gate and not given.get("dry_run"):
        raise typer.Exit(EXIT_CODES[report.gate])


def _print_sheet(sheet: Any, given: Keywords, _: bool) -> None:
    from misjudge.commands.sheet import summary
    from misjudge.render.terminal import print_sections
    from misjudge.results.sections import Commands, Heading, Section

    def command(options_class: type[Options], **own: Any) -> Commands:
        names = {each.name for each in options_class.declared()}
        shared = {name: value for name, value in given.items() if name in names}
        return Commands([options_class(**shared | own).command_line()])

    out = given["out"]
    steps: list[Section] = [
        Heading("To label it on a local page"),
        command(options.LabelOptions, sheet=out, verdicts=given["data"]),
        Heading(f"When {out} is filled in, there or in a spreadsheet"),
        command(options.CorrectOptions, labels=[*given.get("labels", ()), out]),
    ]
    print_sections([*summary(sheet), *steps])


def _print_mined(mined: Any, given: Keywords, _: bool) -> None:
    from misjudge.commands.mine.result import print_summary

    print_summary(mined, None if given["dry_run"] else given["out"])


def _label(sheet: Any, **given: Any) -> None:
    from misjudge.web.command import label

    label(options.LabelOptions(sheet=sheet, **given), _echo)


def _parameter(option: Option, text: str) -> Parameter:
    """The parameter from which typer makes an option, with `text` as its help."""
    shown: dict[str, Any] = {"help": text, "metavar": option.metavar, "show_default": False}
    default, flag = option.cli_default or option.default, option.flag
    if option.form is Form.NEGATIVE_FLAG:
        default, flag = False, option.negative_flag
    elif default is True:
        flag = f"{flag}/{option.negative_flag}"
    if option.panel:
        info = typer.Option(default, flag, rich_help_panel=option.panel.value, **shown)
    else:
        info = typer.Argument(None if (option.metavar or "").startswith("[") else ..., **shown)
    annotation, _ = option.form.value
    return Parameter(option.name, Parameter.KEYWORD_ONLY, default=info, annotation=annotation)


def _keywords(options_class: type[Options], parsed: Keywords) -> Iterator[tuple[str, Any]]:
    """What typer parsed, as the command's function takes it."""
    for each in options_class.declared():
        if (value := parsed[each.name]) is not None:
            _, convert = each.form.value
            yield each.name, convert(value, each.flag) if convert else value


def make_command(
    options_class: type[Options],
    show: Callable[[Any, Keywords, bool], None] = _print_report,
    gate_help: str | None = None,
    run: Callable[..., Any] | None = None,
) -> Callable[..., None]:
    """A function that typer makes a command of. It has `--gate` if `gate_help` is given.

    It calls the public function of the command's name, unless `run` is given.
    """

    def command(gate: bool = False, **parsed: Any) -> None:
        with _exit_codes():
            given = dict(_keywords(options_class, parsed))
            if gate and given.get("export_only"):
                raise InputError("--export-only audits nothing that --gate could go by. Give one.")
            if options_class is options.SampleOptions:
                from misjudge.commands.sheet import sheet_path

                given["out"] = sheet_path(given["out"])
            positional = given.pop(declared[0].name, None)
            result = (run or getattr(misjudge, options_class.command))(positional, **given)
            show(result, {declared[0].name: positional, **given}, gate)

    declared = options_class.declared()
    if gate_help:
        # It sets the exit code, so the functions don't have it.
        declared.append(Option(Panel.RESULTS, Form.FLAG, None, gate_help, False, name="gate"))
    parameters = [_parameter(o, options_class.help.get(o.name, o.help)) for o in declared]
    command.__name__, command.__doc__ = options_class.command, options_class.__doc__
    command.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    return command


def taxonomy(
    probes: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="Only these probes or families, or your own."),
    ] = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print it as Markdown.")] = False,
) -> None:
    """List the ways in which judges fail, each with its probe."""
    with _exit_codes():
        from misjudge.commands.taxonomy import taxonomy as records
        from misjudge.render.taxonomy import as_markdown, as_text

        text = (as_markdown if markdown else as_text)(records(probes))
    _echo(text)


def plots(
    report: Annotated[Path, typer.Argument(metavar="REPORT", help="A command's --out folder.")],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where they go; REPORT/plots by default.")
    ] = None,
) -> None:
    """Save a report's plots as PDF, for a paper."""
    with _exit_codes():
        paths = misjudge.plots(report, out=out)
    _echo(printable("\n".join(map(str, paths))))


def _echo(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    typer.echo(text.encode(encoding, "backslashreplace").decode(encoding))


COMMANDS = (
    make_command(options.PreviewOptions, lambda preview, *_: _echo(str(preview))),
    make_command(options.AuditOptions, gate_help=_AUDIT_GATE),
    make_command(options.AnalyzeOptions, gate_help=_ANALYZE_GATE),
    make_command(options.CorrectOptions),
    make_command(options.SampleOptions, _print_sheet),
    make_command(options.LabelOptions, lambda *_: None, run=_label),
    make_command(options.MineOptions, _print_mined),
    make_command(options.HardenOptions, gate_help=_AUDIT_GATE),
    make_command(options.TrainOptions, gate_help=_AUDIT_GATE),
    make_command(options.CompareOptions, gate_help=_COMPARE_GATE),
    plots,
    taxonomy,
)
