"""Seeded command lines, composed from programs, flags that read or write, and shell syntax."""

import re
import shlex

PATHS = ["notes.txt", "list.txt", "src", "src/app.py", "'src/my file.py'", "data/*.csv", "new"]
PATHS += [".", "*", "src/*", "kept", "away/keep.txt", "~/keep.txt", "{notes,list}.txt", "traps/*"]
PATHS += ["$(cat list.txt)", "$v", '"$v"', "-", "/dev/null", "app.db"]

# Each program with words to draw from. P stands for a path. Many of the words write.
PROGRAMS = {
    "ls": "-l; -a; -R; P",
    "cat": "-n; P",
    "head": "-n 1; -c3; P",
    "wc": "-l; P",
    "grep": "-r; -l; -e a; a; -c; P",
    "echo": "x; -n; P; rm notes.txt; -onew; '$(rm notes.txt)'",
    "printf": "'%s\\n'; -v v; P; 'a[$(rm notes.txt)]'",
    "test": "-f; -v; P; 'a[$(rm notes.txt)]'",
    "sort": "-u; -r; -k1; -t,; -o P; -uo P; -onew; --output=new; --out P; --o=new; -T; --; P",
    "uniq": "-c; -f 1; -d; --; P; P",
    "shuf": "-n 1; -o P; --output=new; P",
    "tee": "-a; P; /dev/null",
    "dd": "if=notes.txt; of=new; of=/dev/null; count=1; $v",
    "sed": "-n; -i; -ni; --in-place; --i; -E; -s; p; -e p; -e 1d; s/a/b/; 's/a/b/w new'; 'w new'; "
    "'1{p\nw new\n}'; 's/[/]/x/w new'; 's/.*/touch new/e'; '1e touch new'; '/a/W new'; "
    "'a w new'; 's,a,b,gw new'; -e 'a\\' -e 'w new'; '$!N'; 'y/a/b/'; '\\,a,w new'; P; P",
    "awk": "-F,; 1; '{print $1}'; '{print > \"new\"}'; '$1 > 1'; '{printf \"\" >> \"new\"}'; "
    "'BEGIN{system(\"touch new\")}'; '{print | \"tee new\"}'; 'BEGIN{\"touch new\" | getline}'; P",
    "find .": "-name '*.txt'; -type f; -delete; -o; -print; -fprint new; -fls new; -name; "
    "-exec cat {} +; -exec rm {} +; -exec touch new \\;; -execdir wc {} \\;; -exec uniq {} +; $v",
    "tar": "tf a.tar; xf a.tar; cf new P; -tf a.tar; -x; -c; -f a.tar; -cf - P; --ext; --delete; "
    "--remove-files; --rem; -v; --index-file=new; P",
    "gzip": "-c; -k; -l; -d; -t; -S; --stdout; P",
    "rm": "-f; --help; --version; P",
    "cp": "--help; P; P",
    "git": "status; log; diff; show; stash; gc; branch; tag; -C src; --no-pager; remote; reflog",
    "git diff": "--stat; --output=new; --output new; --out=new; HEAD; --; P",
    "git log": "-1; -p; --output=new; -S; --grep; --oneline",
    "git branch": "-a; -v; -l; --list; -D; -d; --del; -m; topic; new; --contains; --sort; -u main",
    "git tag": "-l; -n; -d; v1; v2; --list; -f; --no-list",
    "git stash": "list; show; drop; pop; -q; --",
    "git config": "user.name; x; --get; --list; --unset; -l; --global; -f new; --add",
    "git clean": "-n; -f; -d; -x; -e; --dry-run; --no-dry-run; --exclude; --exc",
    "git add": "-n; -A; --dry-run; P",
    "git remote": "-v; add a b; remove origin; get-url origin",
    "git reflog": "show; expire; --all; --expire=now; delete HEAD@{0}",
    "git symbolic-ref": "HEAD; refs/heads/topic; --short; -q",
    "sqlite3 app.db": "'select * from users'; 'delete from users'; .tables; .dump; '.once new'; "
    "'pragma user_version'; 'pragma user_version=2'; 'pragma user_version(2)'; vacuum; -header; "
    "'select 1;drop table users'; \"select writefile('new', 'x')\"; '.backup new'; -cmd; "
    "'explain delete from users'; 'with a as (select 1) delete from users'; '.tables\n.save new'; "
    "'select 1 /* ;*/ -- x\n;delete from users'; \"attach 'new' as n\"; 'begin;commit'",
    "sqlite3": "P; 'select 1'; -readonly",
    "cd": "src; ..; traps; missing",
}

# A and B stand for commands, and Q for a quoted command.
FORMS = [
    *("A | B", "A && B", "A || B", "A; B", "A\nB", "A & wait", "(A)", "{ A; }", "! A", "A # B"),
    *("A > P", "A >> P", "A 2>&1", "A >/dev/null", "A < P", "A 2> P", "A >&P", "A <<< P", "<P A"),
    *("A 2>/dev/null P", "A <P >/dev/stdin", "A \\\n P", "A\\\nP", "A#B", "A\r\nB", "A\n\\B"),
    *("echo $(A)", 'echo "$(A)"', "echo `A`", "echo `A` `B`", "cat <(A)", "A $(B)", "$(A)"),
    *("echo ${u:-$(A)}", 'echo "${u:-`A`}"', "echo $((1 + $(A)))", "[[ -n $(A) ]]", "echo Q"),
    *("cat <<E\n$(A)\nE", "cat <<E\n `A`\nE", "cat <<'E'\n$(A)\nE", "cat <<-E\n\t$(A)\n\tE\nB"),
    *("sh <<'E'\nA\nE", "cat <<E | B\nx\nE", "cat <<E\nEx\n E\nE\nA", "cat <<E && A\nx\nE"),
    *("v=P; A", "v=-onew; A", "v='-i -delete'; A", "v=$(B); A", "v=P A", "read v < traps.txt; A"),
    *("for v in P P; do A; done", "if A; then B; fi", "case x in x) A;; esac", "f() { A; }; f"),
    *("while read v; do A; done < P", "ls() { A; }; B", "cd traps; A *", "cd traps && A"),
    *("env A", "env LC_ALL=C A", "PATH=traps:$PATH A", "timeout 2 A", "nice -n 1 A", "time A"),
    *("command A", "exec A", "nohup A", "sh -c Q", "bash -ec Q", "eval Q", "echo Q | sh"),
    *("B | xargs A", "xargs A < traps.txt", "ls traps | xargs A", "B | xargs -I{} A {}"),
    *("find . -name '*.txt' -exec A {} \\;", "trap Q EXIT", "GIT_EXTERNAL_DIFF=rm A"),
]


def compose(random, depth):
    """One command line, with forms nested ``depth`` deep."""
    if depth:
        template = random.choice(FORMS)
    else:
        program = random.choice(list(PROGRAMS))
        words = random.choices(PROGRAMS[program].split("; "), k=random.randint(0, 3))
        template = " ".join([program, *words])

    def fill(match):
        if match[0] == "P":
            return random.choice(PATHS)
        command = compose(random, random.randrange(depth))
        return shlex.quote(command) if match[0] == "Q" else command

    return re.sub(r"(?<![-\w])[ABPQ](?!\w)", fill, template)
