"""`firstword bench`: load any OpenAI-compatible speech server, and report what its listeners would hear."""

import json
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from firstword.audio.formats import PCM_RATE_HZ, Format
from firstword.cli.flags import Json, flag
from firstword.cli.output import open_output
from firstword.cli.text_input import read_pieces
from firstword.core.errors import FirstwordError, InvalidRequestError, quoted

if TYPE_CHECKING:
    from firstword.capacity.bench import Bench
    from firstword.capacity.loads import Load, Search
    from firstword.capacity.results import Run, Trial
    from firstword.capacity.texts import Texts
    from firstword.capacity.traffic import Progress

_Built = TypeVar("_Built")


class Preset(StrEnum):
    PUBLISHED = "published"


def _number(name: str, text: str) -> object:
    return flag(name, metavar="N", text=text)


def _seconds(name: str, text: str) -> object:
    return flag(name, metavar="SECONDS", text=text)


def _file(name: str, text: str) -> object:
    return flag(name, metavar="FILE", text=text)


def bench(
    url: Annotated[str | None, typer.Argument(help="The server. Leave it out to only compare saved runs.")] = None,
    concurrency: Annotated[int | None, _number("--concurrency", "Requests at a time. The default load is 1.")] = None,
    rate: Annotated[float | None, _number("--rate", "Poisson arrivals, in requests a second.")] = None,
    listeners: Annotated[int | None, _number("--listeners", "Listeners who play each reply, then ask again.")] = None,
    calls: Annotated[int | None, _number("--calls", "Calls at a time, each of many turns.")] = None,
    call_rate: Annotated[float | None, _number("--call-rate", "Poisson arrivals, in calls a second.")] = None,
    preset: Annotated[Preset | None, flag("--preset", text="30 words, one at a time, with a CSV row.")] = None,
    search: Annotated[bool, flag("--search", text="Find the most listeners or calls, from the number given.")] = False,
    most: Annotated[int | None, _number("--most", "The highest count that a search tries. 256 by default.")] = None,
    turns: Annotated[int | None, _number("--turns", "Replies in a call. 8 by default.")] = None,
    talk_ratio: Annotated[float | None, _number("--talk-ratio", "Speech's share of a call. 0.4 by default.")] = None,
    silence: Annotated[float | None, _seconds("--silence", "A fixed silence between turns instead.")] = None,
    limit: Annotated[float, _seconds("--limit", "The p95 first sound that listeners and calls must meet.")] = 1.0,
    duration: Annotated[float, _seconds("--duration", "How long each trial sends requests for.")] = 30.0,
    requests: Annotated[int | None, _number("--requests", "End a trial sooner, after this many.")] = None,
    timeout: Annotated[float, _seconds("--timeout", "A reply not complete by then is an error.")] = 60.0,
    warmup: Annotated[int, _number("--warmup", "Uncounted requests at the start.")] = 1,
    seed: Annotated[int, _number("--seed", "Fixes the texts, arrivals and silences.")] = 0,
    words: Annotated[int | None, _number("--words", "The length of each reply. 14 by default.")] = None,
    text_file: Annotated[Path | None, _file("--text-file", "Your own replies, one a line, in UTF-8.")] = None,
    api_key: Annotated[str | None, flag("--api-key", metavar="KEY", text="Sent as a bearer token.")] = None,
    model: Annotated[str, flag("--model", metavar="NAME", text="The model to ask for.")] = "tts-1",
    voice: Annotated[str, flag("--voice", metavar="VOICE", text="The voice to ask for.")] = "alloy",
    audio_format: Annotated[Format, flag("--format", text="The audio format to ask for.")] = Format.PCM,
    pcm_rate: Annotated[int, flag("--pcm-rate", metavar="HZ", text="The rate of the server's pcm.")] = PCM_RATE_HZ,
    body: Annotated[str, flag("--body", metavar="JSON", text="More fields for each request.")] = "{}",
    header: Annotated[list[str] | None, flag("--header", metavar="NAME:VALUE", text="Repeat it for more.")] = None,
    label: Annotated[str, flag("--label", metavar="TEXT", text="This run's name in reports.")] = "",
    save: Annotated[Path | None, _file("--save", "Write the run as JSON.")] = None,
    html: Annotated[Path | None, _file("--html", "Write a report with plots.")] = None,
    compare: Annotated[list[Path] | None, _file("--compare", "A saved run to report too. Repeat it for more.")] = None,
    as_json: Json = False,
) -> None:
    """Measure any OpenAI-compatible speech server under load."""
    from firstword.capacity.bench import Bench
    from firstword.capacity.loads import Plan
    from firstword.capacity.results import load_run
    from firstword.capacity.target import Target

    _check_paths([text_file, *(compare or [])], [save, html])
    saved = [load_run(path) for path in compare or []]
    if url is None:
        if not saved or save or as_json:
            raise InvalidRequestError("Give the server's URL, or only --compare and --html to report saved runs.")
        return _report(None, saved, save, html, _print_runs)
    _at_most_one(
        concurrency=concurrency, rate=rate, listeners=listeners, calls=calls, call_rate=call_rate, preset=preset
    )
    _at_most_one(words=words, text_file=text_file, preset=preset)
    _at_most_one(search=search or None, concurrency=concurrency, rate=rate, call_rate=call_rate, preset=preset)
    _at_most_one(talk_ratio=talk_ratio, silence=silence)
    pace = {
        "turns": ("--turns", turns),
        "talk_ratio": ("--talk-ratio", talk_ratio),
        "silence_s": ("--silence", silence),
    }
    load = _load(concurrency, rate, listeners, calls, call_rate, pace, search, most)
    plan = _build(
        Plan,
        duration_s=("--duration", duration),
        requests=("--requests", requests),
        timeout_s=("--timeout", timeout),
        first_sound_limit_s=("--limit", limit),
        warmup=("--warmup", warmup),
        seed=("--seed", seed),
    )
    label, model, voice = (os.fsencode(text).decode(errors="replace") for text in (label, model, voice))
    target = Target(url, api_key, model, voice, audio_format, pcm_rate, _fields(body), _headers(header or []))
    texts, status = _texts(30 if preset else words, text_file), _Status(limit)
    measurement = Bench(target, load, plan, texts, label, status.show_progress, status.show_trial)
    return _report(measurement, saved, save, html, _print_json if as_json else _print_csv if preset else _print_runs)


def _at_most_one(**flags: object) -> None:
    given = [f"--{name.replace('_', '-')}" for name, value in flags.items() if value is not None]
    if len(given) > 1:
        raise InvalidRequestError(f"{given[0]} and {given[1]} cannot be used together.")


def _check_paths(inputs: list[Path | None], outputs: list[Path | None]) -> None:
    written = [path.resolve() for path in outputs if path]
    if len(set(written)) < len(written) or any(path.resolve() in written for path in inputs if path):
        raise InvalidRequestError("--save and --html must differ from each other, and from the files that are read.")


def _build(kind: Callable[..., _Built], **fields: tuple[str, Any]) -> _Built:
    """Each field comes with its flag, to name in a message. One that is None keeps its default."""
    from pydantic import ValidationError

    try:
        return kind(**{name: value for name, (_, value) in fields.items() if value is not None})
    except ValidationError as error:
        first = error.errors()[0]
        name, value = fields[str(first["loc"][0])]
        raise InvalidRequestError(f"Bad {name} {value}: {first['msg'].replace('Input', 'it')}.") from error


def _load(
    concurrency: int | None,
    rate: float | None,
    listeners: int | None,
    calls: int | None,
    call_rate: float | None,
    pace: dict[str, tuple[str, Any]],
    search: bool,
    most: int | None,
) -> "Load | Search":
    from firstword.capacity.loads import Arrivals, Calls, Concurrency, Listeners, Search

    if most is not None and not search:
        raise InvalidRequestError("--most needs --search.")
    load: Load | None = None
    if calls is not None or call_rate is not None:
        load = _build(Calls, count=("--calls", calls), rate_per_s=("--call-rate", call_rate), **pace)
    elif stray := [name for name, value in pace.values() if value is not None]:
        raise InvalidRequestError(f"{stray[0]} needs --calls or --call-rate.")
    elif listeners is not None:
        load = _build(Listeners, count=("--listeners", listeners))
    elif rate is not None:
        load = _build(Arrivals, rate_per_s=("--rate", rate))
    if search:
        return _build(Search, start=("--search", load), most=("--most", most))
    return load or _build(Concurrency, count=("--concurrency", concurrency))


def _texts(words: int | None, file: Path | None) -> "Texts":
    from firstword.capacity.texts import Bank, Lines

    if file is None:
        return Bank() if words is None else Bank(words)
    with file.open("rb") as source:
        return Lines("".join(read_pieces(source, str(file))).splitlines())


def _fields(body: str) -> dict[str, object]:
    try:
        fields = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise InvalidRequestError(f"--body is not JSON: {error}.") from error
    if not isinstance(fields, dict):
        raise InvalidRequestError(f'--body must be a JSON object such as {{"speed": 1.2}}, not {quoted(body)}.')
    for name, instead in {
        "input": "text-file",
        "model": "model",
        "voice": "voice",
        "response_format": "format",
    }.items():
        if name in fields:
            raise InvalidRequestError(f"--body may not set {name!r}. Use --{instead}.")
    return fields


def _headers(lines: list[str]) -> dict[str, str]:
    if not all(":" in line for line in lines):
        raise InvalidRequestError("--header takes NAME:VALUE.")
    return {name.strip(): value.strip() for name, _, value in (line.partition(":") for line in lines)}


def _report(
    measurement: "Bench | None",
    runs: "list[Run]",
    save: Path | None,
    html: Path | None,
    show: "Callable[[list[Run]], None]",
) -> None:
    """The files are opened first, so that a bad path does not cost a run."""
    from firstword.capacity.bench import Interrupted
    from firstword.capacity.figures import cautions
    from firstword.capacity.report import html_report

    with ExitStack() as stack:
        json_file, html_file = (stack.enter_context(open_output(path)) if path else None for path in (save, html))
        if measurement:
            try:
                runs = [*runs, measurement.run()]
            except Interrupted as interruption:
                runs = [*runs, interruption.run]
        if json_file:
            json_file.write(runs[-1].to_json().encode())
        if html_file:
            html_file.write(html_report(runs).encode())
    show(runs)
    if measurement:
        for note in cautions(runs[-1]):
            print(note, file=sys.stderr)
        if runs[-1].interrupted:
            raise KeyboardInterrupt
        if not any(trial.summary.completed for trial in runs[-1].trials):
            raise FirstwordError("No request was answered with speech.")


def _print_json(runs: "list[Run]") -> None:
    print(json.dumps(runs[-1].model_dump(mode="json")), flush=True)


def _print_csv(runs: "list[Run]") -> None:
    from firstword.capacity.figures import published_row

    _print_runs(runs)
    print("\n" + published_row(runs[-1]), end="", flush=True)


def _print_runs(runs: "list[Run]") -> None:
    from firstword.capacity.figures import figures

    blocks = [
        [f"{name:17} {value}" for name, value in ({"Run": run.label} | figures(run)).items() if value] for run in runs
    ]
    # A saved run may be anyone's, and control characters in it would act on the terminal.
    print("\n\n".join("\n".join("".join(filter(str.isprintable, row)) for row in rows) for rows in blocks), flush=True)


class _Status:
    """On standard error: one line redrawn twice a second on a terminal, or a line every five seconds in a log."""

    def __init__(self, limit_s: float) -> None:
        self._limit_s, self._live, self._shown_s = limit_s, sys.stderr.isatty(), 0.0

    def show_progress(self, now: "Progress") -> None:
        if now.elapsed_s - self._shown_s < (0.5 if self._live else 5):
            return
        self._shown_s = now.elapsed_s
        line = (
            f"{now.elapsed_s:.0f}/{now.duration_s:g} s: {now.completed} done, {now.in_flight} open, {now.late} late,"
            f" {now.with_gaps} with gaps, {now.refused} refused, {now.errors} errors; {now.load}"
        )
        if self._live:
            # A line that wrapped could not be redrawn. The cursor goes back so that later text starts cleanly.
            width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
            print(f"{line[: width - 1]}\x1b[K", end="\r", file=sys.stderr, flush=True)
        else:
            print(line, file=sys.stderr, flush=True)

    def show_trial(self, trial: "Trial") -> None:
        from firstword.capacity.figures import verdict

        self._shown_s = 0.0
        if self._live:
            print("\x1b[K", end="", file=sys.stderr, flush=True)
        if trial.load.kind in ("listeners", "calls"):
            print(f"{trial.load} {verdict(trial, self._limit_s)}", file=sys.stderr, flush=True)
