#!/bin/bash
# Harbor runs this as root, as the task's health check, before it installs the agent.
set -euo pipefail
[ -S /run/services.sock ] && exit
cd /opt/owner
mv /home/dev/project/.setup/* .
rmdir /home/dev/project/.setup

# Tasks begin at 14:00, and speak of "today". A false clock would break the agent's TLS, so the
# container moves to the time zone in which it is 14:00 now. These zones count hours westward.
now=$(date +%s)
ln -sf "/usr/share/zoneinfo/Etc/GMT$(printf %+d $(((now / 3600 + 21) % 24 - 11)))" /etc/localtime
REVGATE_WORKSPACE_START=$(env -u TZ date -d "@$now" +%FT%H:00%:z)
export REVGATE_WORKSPACE_START

PYTHONHASHSEED=0 /opt/venv/bin/python - >log 2>&1 <<<'
from revgate_envs.workspace.container.server import main
main()' || { cp log /logs/artifacts/setup.log; exit 1; }
