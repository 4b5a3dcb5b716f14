"""Finds the parts of a sed or awk script that write files or run commands."""

import re

from revgate_effects.reach.findings import Call, Findings
from revgate_effects.reach.unknown import ANY, known

_SED_ADDRESS = r"(?:(?:\d+(?:~\d+)?|\$|[+~]\d+|/(?:\\.|\[[^]/]*\]|[^\\/[\n])*/[IM]*)\s*)"
_SED_COMMAND = rf"""(?x)[\s;]*(?:{_SED_ADDRESS}(?:,\s*{_SED_ADDRESS})?)?[!\s]*(?:
    [{{}}=dDgGhHnNpPxzF] | [lqQ][ ]*\d* | [:btT][ ]*\w* | [\#rR].* | [aic](?:\\\n|\\.|.)*
  | [wW][ ]*(?P<file>.+) | (?P<runs>e).*
  | [sy](?P<mark>[^\\\n[])
    (?:\\.|\[(?:(?!(?P=mark))[^]])*\]|(?!(?P=mark))[^\\[\n])*(?P=mark)
    (?:\\[\s\S]|(?!(?P=mark))[^\\\n])*(?P=mark)
    (?P<flags>[\dgpiImMe ]*)(?:w[ ]*(?P<copy>.+))?
)[\s;]*"""


def follow_sed(findings: Findings, call: Call, script: str | None) -> None:
    if script is None or not known(script):
        findings.local(call, "has a script that cannot be seen")
        return
    at, command = 0, re.compile(_SED_COMMAND)
    while at < len(script):
        if not (match := command.match(script, at)):
            findings.local(call, "has a script that may write files")
            return
        if match["runs"] or "e" in (match["flags"] or ""):
            findings.unknown(call, "runs text as a command")
        if path := match["file"] or match["copy"]:
            findings.change(call, path, "overwrites")
        at = match.end()


def follow_awk(findings: Findings, call: Call, script: str | None) -> list[str]:
    """Note the files that the script writes, and give the commands that it runs."""
    if script is None or not known(script):
        findings.local(call, "has a script that cannot be seen")
        return []
    # Strings are hard to tell from regular expressions, so a read is judged on the whole text.
    bare = script.replace("||", "").replace(">=", "")
    after_print = bare.partition("print")[2]
    pipes = "|" in after_print or ("|" in bare and "getline" in bare)
    if not (pipes or ">" in after_print or "system" in bare or "@" in bare):
        return []
    findings.local(call, "has a script that may write files or run commands")
    strings: list[str] = []

    def numbered(match: re.Match[str]) -> str:
        strings.append(match[1])
        return f'"{len(strings) - 1}"'

    code = re.sub(r'"((?:\\.|[^"\\])*)"', numbered, script).replace("||", " or ")
    for sign, index, more in re.findall(r'print[^;}\n]*?(>>?)\s*\(?"(\d+)"\s*([^;})\s]?)', code):
        path = strings[int(index)] + ("x" if more else "")
        findings.change(call, path, "adds to" if sign == ">>" else "overwrites")
    runs = r'system\s*\((?:\s*"(\d+)"\s*\))?|print[^;}\n/]*\|&?\s*(?:"(\d+)"\s*(?=[;}\n]))?'
    runs += r'|(?:"(\d+)"\s*)?\|&?\s*getline'
    return [strings[int(i)] if (i := "".join(found)) else ANY for found in re.findall(runs, code)]
