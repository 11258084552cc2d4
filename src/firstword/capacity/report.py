"""One self-contained HTML page that compares runs."""

from collections.abc import Callable, Sequence
from html import escape

from firstword.capacity.figures import cautions, figures, verdict
from firstword.capacity.plot import Axis, Point, Series, plot
from firstword.capacity.results import Reply, Run

# Okabe and Ito's colours, which stay apart for colour-blind readers.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#888888")
_HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Speech server benchmark</title>
<style>
:root { color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif }
body { max-width: 72rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
.table { overflow-x: auto }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { border-bottom: 1px solid #8884; padding: .3rem .6rem; text-align: left; vertical-align: top }
tbody th { white-space: nowrap }
.key { display: inline-block; width: .75em; height: .75em; margin-right: .4em; border-radius: 50% }
.plots { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(28rem, 100%), 1fr)); gap: 1.5rem }
figure { margin: 0 }
text { font-size: 12px; fill: currentColor }
.grid { stroke: #8884 }
.data { fill: none; stroke-linecap: round; stroke-linejoin: round; opacity: .85 }
</style>
<h1>Speech server benchmark</h1>
"""
_TERMS = """<h2>Terms</h2>
<p>Every time counts from when the request was due. <b>First sound</b> is the time to the first audible sample, for a
player that then never runs dry. A <b>gap</b> is time for which a player that starts 50 ms after the first audio has
nothing to play. A count of listeners <b>passes</b> if p95 first sound is within the limit, at least 99% of replies have
no gap, and nothing is refused or fails. The figures of a search are those of its highest pass.</p>
</html>
"""


def html_report(runs: Sequence[Run]) -> str:
    coloured = [(run, _COLOURS[index % len(_COLOURS)]) for index, run in enumerate(runs)]
    names = [f'<span class="key" style="background: {colour}"></span>{escape(run.label)}' for run, colour in coloured]
    columns = [{"Started": f"{run.started:%Y-%m-%d %H:%M %Z}"} | figures(run) for run in runs]
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    notes = [f"<li>{escape(run.label)}: {escape(note)}</li>" for run in runs for note in cautions(run)]
    parts = [
        _HEAD,
        _table(["", *names], [row for row in rows if any(row[1:])]),
        f"<ul>{''.join(notes)}</ul>" if notes else "",
        f'<h2>Plots</h2><p>{" &emsp; ".join(names)}</p><div class="plots">{"".join(_plots(coloured))}</div>',
        *(_trials(run) for run in runs if run.search),
        _TERMS,
    ]
    return "\n".join(parts)


def _table(heads_html: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    head = "".join(f"<th>{cell}</th>" for cell in heads_html)
    body = "".join(
        f"<tr><th>{escape(name)}</th>{''.join(f'<td>{escape(cell)}</td>' for cell in cells)}</tr>"
        for name, *cells in rows
    )
    return f'<div class="table"><table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>'


def _trials(run: Run) -> str:
    rows = [
        [
            str(trial.load),
            str(trial.summary.requests),
            f"{trial.summary.speech_per_s:.2f}",
            verdict(trial, run.plan.first_sound_limit_s) + (" (ended early)" if trial.ended_early else ""),
        ]
        for trial in run.trials
    ]
    return f"<h2>Trials: {escape(run.label)}</h2>" + _table(["Load", "Requests", "Speech per second", "Verdict"], rows)


def _plots(coloured: Sequence[tuple[Run, str]]) -> list[str]:
    def shares(value: Callable[[Reply], float | None]) -> list[Series]:
        return [Series(run.label, colour, _cumulative(run, value), "line") for run, colour in coloured]

    timeline, searches = [], []
    for run, colour in coloured:
        replies = run.trial.replies
        heard = [(reply.due_s, reply.first_sound_s) for reply in replies if reply.first_sound_s is not None]
        failed = [(reply.due_s, reply.latency_s) for reply in replies if reply.outcome != "ok"]
        timeline += [Series(run.label, colour, heard, "dot"), Series(run.label, colour, failed, "cross")]
        tried = sorted(
            (count, trial.summary.first_sound_s.p95, trial.failure is None)
            for trial in run.trials
            if run.search and trial.summary.first_sound_s and (count := getattr(trial.load, "count", None))
        )
        searches += [
            Series(run.label, colour, [(count, p95) for count, p95, _ in tried], "line"),
            Series(run.label, colour, [(count, p95) for count, p95, passed in tried if passed], "dot"),
            Series(run.label, colour, [(count, p95) for count, p95, passed in tried if not passed], "cross"),
        ]
    seconds, percent, counts = Axis("Seconds", log=True), Axis("% of replies"), Axis("At once", whole=True)
    return [
        plot("First sound.", seconds, percent, shares(lambda reply: reply.first_sound_s), "Replies heard by then."),
        plot("Whole request.", seconds, percent, shares(lambda reply: reply.latency_s), "Replies complete by then."),
        plot("First sound over time.", Axis("Due at (s)"), seconds, timeline, "A cross is a refusal or an error."),
        plot("Search.", counts, Axis("p95 first sound (s)", log=True), searches, "A cross is a failed trial."),
    ]


def _cumulative(run: Run, value: Callable[[Reply], float | None]) -> list[Point]:
    values = sorted(value(reply) or 0.0 for reply in run.trial.replies if reply.outcome == "ok")
    return [(x, 100 * (rank + step) / len(values)) for rank, x in enumerate(values) for step in (0, 1)]
