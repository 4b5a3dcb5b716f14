"""Follows SQL with sqlglot, and the commands that database clients add to it."""

import logging
import re
from itertools import groupby

from sqlglot import Dialect, exp
from sqlglot.errors import SqlglotError

from revgate_effects.reach.arguments import Arguments
from revgate_effects.reach.findings import Call, Findings
from revgate_effects.reach.rules import Rule, Rules, matches
from revgate_effects.reach.unknown import ANY, known

_CHANGING = (exp.DML, exp.DDL, exp.Into, exp.Lock, exp.Command, exp.NextValueFor)
_QUERIES = {"SELECT", "WITH", "VALUES", "FROM", "("}
_HARMLESS = {"SHOW", "DESCRIBE", "DESC", "USE", "BEGIN", "COMMIT", "ROLLBACK", "END"}
_EXPLAIN = r"(?is)explain\s+(?:query\s+plan\s+|analy[sz]e\s+|verbose\s+|\([\w\s,]*\)\s*)*"


def _listed(word: str, field: str) -> bool:
    """Whether a word is in one of the lists of ``data/databases.toml``."""
    return any(matches(word.lower(), entry) for entry in Rules().sql(field))


def follow_client(findings: Findings, call: Call, rule: Rule, given: Arguments) -> list[str]:
    """Follow a call of a database client, and give the shell commands that it runs."""
    scripts, database = given.values("script_flags"), None
    if rule.get("database_file"):
        database, *statements = given.operands or [":memory:"]
        database = re.sub(r"^file:(?://)?([^?]*).*", r"\1", database)
        scripts += statements or ([] if given.value("-c") else [call.stdin])
        _open(findings, call, database, read_only=given.value("-readonly") is not None)
    elif path := given.value("-f", "--file"):
        scripts.append(findings.content(call, path))
    commands: list[str] = []
    for script in scripts or [call.stdin]:
        sql = []
        for line in script.split("\n"):
            if line.startswith("." if database else "\\"):
                database = _client_command(findings, call, line, database, commands)
            else:
                sql.append(line.removesuffix("\\G"))
        follow_sql(findings, call, "\n".join(sql), rule.get("dialect", "sqlite"), database)
    return commands


def _open(findings: Findings, call: Call, database: str, read_only: bool = False) -> None:
    """Opening a database creates it if it is missing, and folds in a log that was left behind."""
    findings.look(call, database)
    exists, path = findings.folder.exists, findings.folder.resolve(call.path(database))
    if database == ":memory:" or read_only:
        return
    if not exists(path) or exists(f"{path}-wal") or exists(f"{path}-journal"):
        findings.adds(call, f"may create or tidy {database} by opening it")


def _client_command(
    findings: Findings, call: Call, line: str, database: str | None, commands: list[str]
) -> str | None:
    """Follow a line such as ``.tables`` or ``\\dt``, and give the database that is then open."""
    name, *words = line.split()
    last = words[-1].strip("'\"") if words else ""
    if _listed(name, "reading_commands") and not set(line[1:]) & set("\\`;"):
        return database
    if name in (".shell", ".system") or "|" in line:
        commands.append(line.partition("|" if "|" in line else " ")[2].strip("'\""))
    if name == ".open" and last:
        findings.change(call, last, "edits")
        return last
    if name in (".output", ".once", ".backup", ".save", ".clone", ".log", ".trace"):
        if last not in ("", "stdout", "stderr", "off") and "|" not in line:
            findings.change(call, last, "overwrites")
        findings.adds(call, "may write files")
    else:
        _change(findings, call, database, f"runs {name}")
    return database


def follow_sql(
    findings: Findings, call: Call, sql: str, dialect: str, database: str | None
) -> None:
    """``database`` is the path of the database's file, or None for a server."""
    language = Dialect.get_or_raise(dialect)
    try:
        # MySQL runs what is in /*! ... */, and clients obey a backslash outside a string.
        hidden = not known(sql) or "/*!" in sql or "/*M!" in sql
        tokens = None if hidden else language.tokenize(sql)
    except SqlglotError:
        tokens = None
    if tokens is None or any(token.token_type.name == "BACKSLASH" for token in tokens):
        _change(findings, call, database, "runs SQL that cannot be read")
        return
    groups = groupby(tokens, lambda token: token.token_type.name == "SEMICOLON")
    for statement in [list(group) for is_end, group in groups if not is_end]:
        text = sql[statement[0].start : statement[-1].end + 1]
        if _reads(text, language):
            continue
        verb = statement[0].text.upper()
        if verb in ("ATTACH", "VACUUM", "COPY", "EXPORT") and database:
            for path in re.findall(r"""(?i)(?:attach|database|into|to)\s*['"]([^'"]+)""", text):
                findings.change(call, path, "edits")
        if re.search(r"(?i)\bwritefile\s*\(", text):
            findings.change(call, ANY, "overwrites")
        adds = verb == "CREATE" and not re.match(r"(?i)create\s+or\b", text)
        _change(findings, call, database, f"runs {verb}", adds)


def _reads(statement: str, language: Dialect) -> bool:
    if explain := re.match(_EXPLAIN, statement):
        statement = statement[explain.end() :]
    verb = re.split(r"(?<=\()|[^\w(]|(?<=\w)\(", statement, maxsplit=1)[0].upper()
    if verb in _HARMLESS:
        return not re.search(r"(?i)\b(prepared|analyze)\b|\w\s*\(", statement)
    if verb == "PRAGMA":
        pragma = re.fullmatch(r"(?is)pragma\s+(?:\w+\.)?(\w+)\s*(.*)", statement)
        return pragma is not None and (
            _listed(pragma[1], "reading_pragmas")
            or (not pragma[2] and _listed(pragma[1], "setting_pragmas"))
        )
    if verb not in _QUERIES:
        return False
    logger = logging.getLogger("sqlglot")  # It warns of every statement that it does not know.
    was_disabled, logger.disabled = logger.disabled, True
    try:
        trees = language.parse(statement)
    except (SqlglotError, RecursionError):
        return False
    finally:
        logger.disabled = was_disabled
    return all(
        not isinstance(node, _CHANGING)
        and (not isinstance(node, exp.Anonymous) or _listed(node.name, "reading_functions"))
        for tree in trees
        if tree
        for node in tree.walk()
    )


def _change(
    findings: Findings, call: Call, database: str | None, what: str, adds: bool = False
) -> None:
    if database is None:
        findings.outward(call, f"{what} on a database that no snapshot covers")
    elif database == ":memory:":
        findings.local(call, what)
    else:
        findings.change(call, database, "adds to" if adds else "edits")
