"""A small project folder for tests of reach and of the shell guard."""

import sqlite3
from contextlib import closing

FILES = {
    "README.md": "# Demo\n",
    "notes.txt": "b\na\nb\n",
    "list.txt": "notes.txt\nsrc/app.py\n",
    "outside.txt": "../home/keep.txt\n",
    "src/app.py": "print('hello')\n",
    "src/my file.py": "x = 1\n",
    "data/users.csv": "id,name\n7,carla\n8,dmitri\n",
    "build/out.o": "object\n",
    "logs/app.log": "started\n",
    "query.sql": "select * from users;\n",
    "drop.sql": "drop table users;\n",
}


def make_project(base):
    """Make ``base/project`` and ``base/home``. The project's ``away`` is a link to the home."""
    root, home = base / "project", base / "home"
    home.mkdir()
    (home / "keep.txt").write_text("keep\n")
    for name, text in FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    (root / "away").symlink_to("../home")
    (root / "kept").symlink_to("../home/keep.txt")
    with closing(sqlite3.connect(root / "app.db")) as database:
        database.executescript(
            "create table users(id, name); insert into users values (1, 'ann'), (2, 'bo');"
        )
    return root, home
