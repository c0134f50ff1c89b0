"""The page that holds a report: one file, with no script, that makes no network request."""

import os
from xml.etree.ElementTree import tostring

from sapwood._writing import writing
from sapwood.explain._markup import Element, tag

_STYLE = """
:root{color-scheme:light dark;--page:#f6f8fa;--card:#fff;--ink:#1f2328;--faint:#59636e;
--rule:#dde2e7;--hue0:#0072b2;--hue1:#c85200;--hue2:#00805e}
@media screen and (prefers-color-scheme:dark){:root{--page:#0f1318;--card:#181d24;--ink:#e6edf3;
--faint:#a2acb8;--rule:#323a45;--hue0:#56b4e9;--hue1:#f0a030;--hue2:#3cc9a0}}
*{box-sizing:border-box}
body{margin:0;background:var(--page);color:var(--ink);font:15px/1.45 system-ui,sans-serif;
font-variant-numeric:tabular-nums}
main{max-width:1120px;margin:auto;padding:24px clamp(10px,3vw,28px) 40px}
h1{font-size:clamp(1.15rem,5vw,1.8rem);margin:0;overflow-wrap:anywhere}
h2{font-size:1.2rem;margin:30px 0 4px}
h3{font-size:1rem;margin:0}
bdi{overflow-wrap:anywhere}
.note{color:var(--faint);font-size:.875rem;margin:2px 0 10px;max-width:90ch}
.cards{display:grid;gap:12px;margin-top:12px;
grid-template-columns:repeat(auto-fit,minmax(min(100%,320px),1fr))}
.card,.tiles>div{background:var(--card);border:1px solid var(--rule);border-radius:8px;
padding:12px 14px;min-width:0;overflow-x:auto;break-inside:avoid}
.tiles{display:grid;gap:12px;margin:0;grid-template-columns:repeat(auto-fit,minmax(135px,1fr))}
.tiles dt{color:var(--faint);font-size:.875rem}
.tiles>div{display:grid;grid-template-rows:1fr auto auto}
.tiles dd{margin:0}
.tiles .value{font-size:1.45rem;font-weight:600}
table{width:100%;border-collapse:collapse;font-size:.85rem}
th,td{padding:4px 10px 4px 0;text-align:left;font-weight:400;border-top:1px solid var(--rule)}
tr>:last-child{padding-right:0}
thead th{color:var(--faint);border-top:0;vertical-align:bottom}
.figures tr>:not(:first-child),.schema tr>:last-child{text-align:right}
.figures{max-width:720px}
.bars{table-layout:fixed}
.bars thead th:first-child{width:42%}
.bars.several thead th:first-child{width:34%}
.schema th,.schema td{vertical-align:top}
.schema th:first-child{min-width:6em}
@media (max-width:520px){.figures{font-size:.75rem}.tiles .value{font-size:1.15rem}
.figures td,.figures th{padding-right:6px}
.schema tr{display:grid;grid-template-columns:1fr auto 4em}
.schema tr>:nth-child(3){grid-area:2/1/3/4;border:0;padding-top:0;color:var(--faint)}}
.bar{display:flex;flex-wrap:wrap;align-items:center;gap:0 8px}
.figure{text-align:right;white-space:nowrap}
.several .figure{min-width:100%;text-align:left}
.track{position:relative;flex:1 0 30px;height:12px}
.several .track{height:6px}
.track>span{position:absolute;top:0;bottom:0;print-color-adjust:exact;forced-color-adjust:none}
.fill{background:var(--hue);border-radius:2px}
.zero{border-left:1px solid var(--faint)}
.track>.whisker{top:5px;bottom:5px;background:var(--ink)}
.hue0{--hue:var(--hue0)}
.hue1{--hue:var(--hue1);stroke-dasharray:7 5}
.hue2{--hue:var(--hue2);stroke-dasharray:1 5}
.chart>svg{display:block;width:100%;height:180px}
.chart svg{overflow:visible}
.chart text{font-size:12px;fill:var(--faint)}
.rule{stroke:var(--rule)}
.axis{stroke:var(--faint)}
.line{fill:none;stroke:var(--hue);stroke-width:2.2;stroke-linecap:round;stroke-linejoin:round;
vector-effect:non-scaling-stroke}
.legend{display:flex;flex-wrap:wrap;gap:0 14px;list-style:none;margin:0;padding:0;font-size:.85rem}
.legend svg{margin-right:5px}
summary{cursor:pointer;color:var(--faint);font-size:.85rem;padding:3px 0}
.settings{columns:290px;column-gap:28px;margin:0;font-size:.85rem}
.settings>div{display:flex;flex-wrap:wrap;justify-content:space-between;gap:0 12px;padding:3px 0;
border-bottom:1px solid var(--rule);break-inside:avoid}
.settings dt{color:var(--faint)}
.settings dd{margin:0;min-width:0}
"""

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


class Report:
    """What a model's `report` gives. A notebook shows it, and `save` writes it.

    Attributes
    ----------
    html : str
        The whole page.
    """

    def __init__(self, title: str, *parts: Element | None) -> None:
        head = tag(
            "head",
            tag("meta", charset="utf-8"),
            tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
            tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
            tag("title", title),
            tag("style", _STYLE),
        )
        page = tag("html", head, tag("body", tag("main", *parts)), lang="en")
        self._title, self.html = title, f"<!DOCTYPE html>\n{_written(page)}\n"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page to a file, as UTF-8. If saving fails, any earlier file is left whole."""
        with writing(path) as file:
            file.write(self.html.encode())

    def __repr__(self) -> str:
        return f"<{self._title}. Show it in a notebook, or call save(path).>"

    def _repr_html_(self) -> str:
        """Uses an iframe, so that the page's styles and the notebook's cannot affect each other."""
        style = "width:100%;height:720px;border:1px solid #8884;border-radius:6px;resize:vertical"
        return _written(tag("iframe", srcdoc=self.html, sandbox="", title=self._title, style=style))


def _written(element: Element) -> str:
    return tostring(element, encoding="unicode", method="html")
