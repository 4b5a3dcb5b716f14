"""Commands that find and end processes. An agent may end those that it has started."""

from revgate_effects.reach.arguments import Arguments
from revgate_effects.reach.findings import Call, Findings
from revgate_effects.reach.unknown import ANY, known

_ENDS_OTHERS = "may end a process that the agent did not start"
# Only with these flags is a search made in advance. None of them changes anything.
_SEARCH_FLAGS = {
    "pgrep": ("-f", "-x", "-n", "-o", "-P", "--full", "--exact"),
    "lsof": ("-t", "-i", "-n", "-P", "-s", "-a"),
    "pidof": (),
    "fuser": (),
}
_SIGNALS = {"TERM", "KILL", "INT", "HUP", "QUIT", "USR1", "USR2"}


def found_processes(findings: Findings, call: Call, given: Arguments) -> str:
    """What a search for processes prints, as far as that is known now."""
    name = call.words[0].rpartition("/")[2]
    if not all(flag in _SEARCH_FLAGS[name] for flag, _ in given.flags):
        return ANY
    ids = _search(findings, [name, *call.words[1:]])
    return ANY if ids is None else "\n".join(ids)


def follow_kill(findings: Findings, call: Call, words: list[str]) -> None:
    """Note a call of kill, pkill, killall or ``fuser -k``."""
    name = call.words[0].rpartition("/")[2]
    words = _without_signal([word for word in words if name != "fuser" or word != "-k"])
    flags = {word for word in words if word.startswith("-")}
    ids: list[str] | None = None
    if name == "kill":
        ids = [word.removeprefix("-") for word in words if word != "--" and "%" not in word]
    elif name == "pkill" and flags.issubset(_SEARCH_FLAGS["pgrep"]):
        ids = _search(findings, ["pgrep", *words])
    elif name in ("killall", "fuser") and not flags:
        ids = _search(findings, ["pidof" if name == "killall" else name, *words])
    machine = findings.machine
    if ids is not None and all(machine and machine.is_own_process(each) for each in ids):
        findings.changes_own(call, "ends processes that the agent has started")
    else:
        findings.unknown(call, _ENDS_OTHERS)


def _without_signal(words: list[str]) -> list[str]:
    if words[:1] in (["-s"], ["-n"], ["--signal"]) and _is_signal("".join(words[1:2])):
        return words[2:]
    return words[1:] if words and words[0][:1] == "-" and _is_signal(words[0][1:]) else words


def _is_signal(word: str) -> bool:
    return word.isdecimal() or word.removeprefix("SIG") in _SIGNALS


def _search(findings: Findings, words: list[str]) -> list[str] | None:
    findings.step(1000)  # It starts a program, so a line gets only a few.
    if findings.machine is None or not all(map(known, words)):
        return None
    return findings.machine.processes(words)
