## Where OpenPBS gives a wrong result. These expectations are qyard's own.
$ for i in 0 1 2; do alice qsub -z -h -v 'X=1e5,Y=0012,Z=a\\,W=next' -- /bin/true; done

## JSON lists every job that was asked for, and the environment's values stay strings.
$ qstat -f -F json 0 2 | jq -c '.Jobs | keys'; qstat -f 0 -f 1 -F json -x | jq -c '.Jobs | keys'
["0.svr","2.svr"]
["0.svr","1.svr"]
$ qstat -f -F json 0 | jq -c '.Jobs[].Variable_List | [.X, .Y, .W]'
["1e5","0012","next"]

## -v wins over -V.
$ D=environment alice qsub -z -V -v D=flag -o d.out -W block=true -- /usr/bin/printenv D; cat d.out
flag

## One failed subjob fails the array, even if it is not the last to end.
$ echo 'exit $((PBS_ARRAY_INDEX == 2 ? 9 : 0))' | alice qsub -z -J 1-3%1; await '4[]' job_state F; show '4[]' Exit_status
Exit_status = 1

## A script that traps a signal gets to finish its trap.
$ printf '%s\n' '#!/bin/bash' 'trap "sleep 1; echo saved; exit 0" USR1' 'touch $PBS_O_WORKDIR/up' 'while :; do sleep 0.2 & wait; done' >save.sh
$ alice qsub -z -o save.out save.sh; eventually test -e up; await 5 substate 42; alice qsig -s USR1 5; await 5 job_state F; show 5 Exit_status; cat save.out
Exit_status = 0
saved

## Releasing an array starts it, with no other event needed.
$ alice qsub -z -h -J 1-2 -- /bin/true; alice qrls '6[]'; PATIENCE=5 await '6[]' job_state F

## Nonsense is refused.
$ for o in '-W umask=999' '-J 1-4%0' '-W nonsense=1'; do alice qsub $o -- /bin/true >/dev/null 2>&1 || echo refused; done
refused
refused
refused
