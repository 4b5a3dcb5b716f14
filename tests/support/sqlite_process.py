"""A second process that runs SQL, as another program on the same database would."""

import json
import subprocess
import sys

_PROGRAM = """
import json, select, sqlite3, sys

def connect():
    return sqlite3.connect(sys.argv[1], timeout=30, isolation_level=None)

connection = None
# Unbuffered, or select would not see a line that had been read ahead.
stdin = sys.stdin.buffer.raw
for line in stdin:
    verb, text = json.loads(line)
    try:
        if verb == "keep writing":
            answer = []
            while not select.select([stdin], [], [], 0.001)[0]:
                connection = connection or connect()
                connection.executescript(text.replace("NUMBER", str(len(answer))))
                answer.append(len(answer))
                if len(answer) == 1:
                    print(0, flush=True)
                if len(answer) % 7 == 0:
                    connection = connection.close()
            stdin.readline()
        elif verb == "close":
            answer = connection = connection and connection.close()
        else:
            connection = connection or connect()
            answer = connection.execute(text).fetchall()
    except sqlite3.Error as error:
        answer = str(error)
    print(json.dumps(answer), flush=True)
"""


class SQLiteProcess:
    def __init__(self, path):
        self.process = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _PROGRAM, path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.crash()

    def crash(self):
        self.process.kill()
        if not self.process.stdin.closed:
            self.process.communicate()

    def _send(self, verb, text=""):
        print(json.dumps([verb, text]), file=self.process.stdin, flush=True)

    def _answer(self):
        return json.loads(self.process.stdout.readline())

    def execute(self, *statements):
        """Return the last statement's rows, or the text of its error."""
        for statement in statements:
            self._send("execute", statement)
            answer = self._answer()
        return answer

    def disconnect(self):
        self._send("close")
        self._answer()

    def keep_writing(self, script):
        """Run a script over and over, with 0, 1, 2 and so on for NUMBER, reconnecting at times.

        This returns once the first has been committed.
        """
        self._send("keep writing", script)
        assert self._answer() == 0

    def stop_writing(self):
        """Return the numbers that were committed."""
        self._send("stop")
        return self._answer()
