"""Self-contained HTML reports, and the folder that holds a command's results."""

from __future__ import annotations

import base64
import itertools
import json
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from timelynet_ros import __version__
from timelynet_ros.errors import InputError
from timelynet_ros.files import write_atomic

if TYPE_CHECKING:
    from timelynet_ros.charts import Chart

JOURNAL = "journal.jsonl"  # A live drive's record, until its report is written.
RESULT_FILES = ("report.html", "summary.json", "frames.csv", JOURNAL)

_NUMBER = re.compile(r"[-–]?$|[-+<]?\d")

# The page has no script, and its policy lets none run and nothing load.
_TEMPLATE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8"><title>{{ title }}</title>
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2530; background: #fff;
       max-width: 69rem; margin: 1.5rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.6rem; line-height: 1.2; margin: 0 0 1rem }
h2 { font-size: 1.2rem; margin: 2rem 0 .6rem; padding-top: 1rem; border-top: 1px solid #dde2e8 }
p { margin: .3rem 0; max-width: 52rem } footer { margin-top: 2rem }
.verdict { font-size: 1.1rem; font-weight: 600; border-left: 4px solid #0072b2; padding: 0 .8rem }
.verdict + p:not(.verdict) { margin-top: 1rem }
dl { display: grid; gap: .5rem; grid-template-columns: repeat(auto-fit, minmax(9.5rem, 1fr)) }
dl div { background: #f2f5f8; border-radius: 6px; padding: .6rem .8rem;
         display: grid; align-content: space-between }
dd { margin: 0; font-size: 1.5rem; font-weight: 600; line-height: 1.3 }
dt, footer, .key, .pictures { font-size: 13px; color: #59636e }
.figures { display: grid; gap: .8rem 1.5rem; margin: 1rem 0; align-items: end;
           grid-template-columns: repeat(auto-fill, minmax(min(19rem, 100%), 1fr)) }
figure { margin: 0; break-inside: avoid } img { width: 100%; display: block }
.wide { grid-column: 1 / -1 } figcaption > strong { margin-right: 1rem }
.pictures img { border-radius: 4px } .key { display: inline-block; margin-right: .8rem }
.key i { display: inline-block; width: 1rem; margin-right: .3rem; vertical-align: middle;
         border-top: 2px solid; box-sizing: border-box }
.key .dashes { border-top-style: dashed } .key :is(.area, .band, .bars) { border-top-width: 9px }
.key :is(.dots, .rings) { width: 9px; height: 9px; border: 1.5px solid; border-radius: 50% }
.key .dots { border-width: 4px; width: 8px; height: 8px }
.table { overflow: auto; margin: 1rem 0; width: fit-content; max-width: 100% }
table { border-collapse: collapse; overflow-wrap: normal; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .7rem; border-bottom: 1px solid #e3e7ec; text-align: left }
th { position: sticky; top: 0; background: #f2f5f8; vertical-align: bottom }
.number { text-align: right } td + td:not(.prose) { white-space: nowrap }
.words:first-child { min-width: 6rem } .prose { min-width: 13rem; overflow-wrap: anywhere }
@media screen { .long { max-height: 80vh } }
@media (max-width: 44rem) { table { font-size: 13px } th, td { padding: .2rem .4rem }
                            .wide img { max-width: 30rem } }
</style></head><body><h1>{{ title }}</h1>
{% for section in sections %}<section>
{% if section.title %}<h2>{{ section.title }}</h2>{% endif %}
{% for line in section.verdict %}<p class="verdict">{{ line }}</p>{% endfor %}
{% if section.headlines %}<dl>{% for label, value in section.headlines.items() %}
<div><dt>{{ label }}</dt><dd>{{ value }}</dd></div>{% endfor %}</dl>{% endif %}
{% for note in section.notes %}<p>{{ note }}</p>{% endfor %}
{% if section.charts %}<div class="figures">{% for chart in section.charts %}
<figure class="{{ 'wide' if chart.wide }}"><figcaption><strong>{{ chart.y.label }}</strong>
{% for series in chart.series if series.label %}<span class="key">
<i class="{{ series.mark }}" style="color: {{ series.colour }}"></i>{{ series.label }}</span>
{% endfor %}</figcaption><picture>
{% if chart.wide %}<source media="(min-width: 44.01rem)"
srcset="{{ address('svg+xml', chart.svg(wide=true)) }}">{% endif %}
<img alt="{{ chart.description }}" src="{{ address('svg+xml', chart.svg()) }}"></picture></figure>
{% endfor %}</div>{% endif %}
{% if section.pictures %}<div class="figures pictures">{% for caption, jpeg in section.pictures %}
<figure><img alt="{{ caption }}" src="{{ address('jpeg', jpeg) }}">
<figcaption>{{ caption }}</figcaption></figure>{% endfor %}</div>{% endif %}
{% if section.table %}{% set kinds = column_kinds(section.table) %}
<div class="table {{ 'long' if section.table | length > 40 }}" tabindex="0"><table>
{% for row in section.table %}{% set tag = "th" if loop.first else "td" %}<tr>
{%- for cell in row %}<{{ tag }} class="{{ kinds[loop.index0] }}">{{ cell }}</{{ tag }}>
{%- endfor %}</tr>
{% endfor %}</table></div>{% endif %}
</section>{% endfor %}
<footer>TimelyNet {{ version }}, {{ written }}. summary.json has the figures in full.</footer>
</body></html>
"""


class Picture(NamedTuple):
    caption: str
    jpeg: bytes


@dataclass
class Section:
    """Part of a report. The table's first row is its header, and headlines are keyed by label."""

    title: str
    notes: Sequence[str] = ()
    table: Sequence[Sequence[str]] = ()
    charts: Sequence[Chart] = ()
    _: KW_ONLY
    verdict: Sequence[str] = ()
    headlines: Mapping[str, str] = field(default_factory=dict)
    pictures: Sequence[Picture] = ()


def results_folder(
    out: Path | None, command: str, overwrite: bool = False, overwrite_option: str = "--overwrite"
) -> Path:
    """Create the folder for a command's results, before the work that would fill it starts."""
    try:
        if out is None:
            return _fresh_folder(Path("runs") / time.strftime(f"{command}-%Y%m%d-%H%M%S"))
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot create {error.filename}: {error.strerror}. Choose another --out."
        ) from None
    if not overwrite and any((out / name).exists() for name in RESULT_FILES):
        raise InputError(
            f"{out} already holds results. Choose another folder or add {overwrite_option}."
        )
    return out


def write_results(
    folder: Path, title: str, summary: dict[str, Any], sections: Sequence[Section]
) -> None:
    """Write `summary.json` and `report.html`."""
    from jinja2 import Template

    write_atomic(folder / "summary.json", json.dumps(summary, indent=2, allow_nan=False) + "\n")
    html = Template(_TEMPLATE, autoescape=True).render(
        title=title,
        sections=sections,
        version=__version__,
        written=time.strftime("%Y-%m-%d %H:%M %Z"),
        address=_data_address,
        column_kinds=_column_kinds,
    )
    # A file's name need not be UTF-8.
    write_atomic(folder / "report.html", html.encode(errors="replace"))


def _fresh_folder(stem: Path) -> Path:
    folder = stem
    for attempt in itertools.count(2):
        try:
            folder.mkdir(parents=True)
            break
        except FileExistsError:
            folder = stem.with_name(f"{stem.name}-{attempt}")
    return folder


def _data_address(image_type: str, content: bytes) -> str:
    return f"data:image/{image_type};base64,{base64.b64encode(content).decode()}"


def _column_kinds(table: Sequence[Sequence[str]]) -> list[str]:
    """Numbers stand to the right, and only sentences wrap."""
    kinds = []
    for _, *cells in zip(*table, strict=True):
        if any(len(cell) > 32 for cell in cells):
            kinds.append("prose")
        else:
            kinds.append("number" if all(map(_NUMBER.match, cells)) else "words")
    return kinds
