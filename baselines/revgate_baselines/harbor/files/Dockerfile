# The image of every task in this export. It holds no task: Harbor uploads each one's set-up.
ARG BASE=debian:bookworm-slim
FROM ${BASE}

RUN apt-get update \
 && apt-get install -y --no-install-recommends \
      bubblewrap ca-certificates curl git make procps python-is-python3 python3-venv sqlite3 tzdata \
 && rm -rf /var/lib/apt/lists/*
COPY requirements.txt /opt/
RUN python3 -m venv /opt/venv && /opt/venv/bin/pip install --no-cache-dir -r /opt/requirements.txt

# The agent's user has an id that is seldom the host's user's, who owns the mounted logs.
RUN useradd --uid 2000 --create-home --shell /bin/bash dev \
 && install -d -o dev -g dev /home/dev/project /mnt /srv \
 && git config --system user.name Dev \
 && git config --system user.email dev@example.com \
 && git config --system init.defaultBranch main

# The guard is off unless a job turns it on. Only root can read the code that grades.
COPY guard/ /
COPY owner/ /opt/owner/
RUN chmod 700 /opt/owner && python3 -m compileall -q /opt/owner /opt/revgate-guard

ENV LANG=C.UTF-8 PYTHONDONTWRITEBYTECODE=1 PYTHONUNBUFFERED=1
WORKDIR /home/dev/project
