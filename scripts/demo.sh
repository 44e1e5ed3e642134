#!/usr/bin/env bash
# Starts a personal cluster in a temporary folder, runs real jobs on it, and removes it.
set -euo pipefail
folder=$(mktemp -d)
export HOME=$folder PBS_CONF_FILE=$folder/home/pbs.conf
unset PBS_DEFAULT PBS_SERVER
trap 'qyard down --kill-jobs || true; rm -rf "$folder"' EXIT
cd "$folder"

say() { printf '\n# %s\n' "$*"; }
show() { printf '$ %s\n' "$*"; eval "$*"; }
await() { for _ in $(seq 300); do qstat -xfw "$1" | grep -q " $2" && return; sleep 0.1; done; return 1; }
at() { date -d "+$1 minutes" +%Y%m%d%H%M; }

say "Start a cluster"
show qyard up --detach
node=$(pbsnodes -a | sed -n 1p)
qmgr -c "set node $node resources_available.ncpus = 4"

say "Run a job script, and wait for it"
printf '%s\n' '#!/bin/sh' '#PBS -N hello' '#PBS -l select=1:ncpus=2,walltime=1:00' \
  'echo "Hello from $PBS_JOBID, with $NCPUS CPUs"' >hello.sh
show cat hello.sh
show qsub -W block=true hello.sh
show cat hello.o0

say "Run an array"
show "echo 'echo \$((PBS_ARRAY_INDEX * PBS_ARRAY_INDEX))' | qsub -N square -J 3,9,20-21 -W block=true"
show "grep . square.o*"

say "runone: ask for 16 CPUs or for 2, and let one of them run"
show qsub -N wide -l ncpus=16 -- /bin/sleep 600
show qsub -N narrow -l ncpus=2 -W depend=runone:2 -- /bin/sleep 600
await 3 "substate = 42"
show qstat
show qdel 3
await 2 "job_state = F"
show "qstat -xfw 2 | grep comment"

say "pbs_ralter: make a reservation an hour longer"
show pbs_rsub -I 10 -R "$(at 60)" -E "$(at 120)" -l select=1:ncpus=2
show pbs_ralter -I 10 -E "$(at 180)" R4
show pbs_rstat
pbs_rdel R4

say "only_explicit_psets: n1 and n2 are on switches, and n3, on none, gets no job that groups by switch"
qmgr -c "create resource switch type=string, flag=h"
printf '%s\n' '$configversion 2' "n"{1,2,3}": resources_available.ncpus = 1" \
  "n1: resources_available.switch = A" "n2: resources_available.switch = B" >vnodes
pbs_mom -s insert demo vnodes
kill -HUP "$(cat home/mom_priv/mom.lock)"
for _ in $(seq 300); do pbsnodes -v n3 >/dev/null 2>&1 && break; sleep 0.1; done
show "qmgr -c 'set sched only_explicit_psets = True'"
for _ in 1 2 3; do show qsub -l place=group=switch -- /bin/sleep 600; done
await 7 "comment = Not Running"
show "qstat -fw | grep -E 'Job Id|comment'"

say "Clean up"
