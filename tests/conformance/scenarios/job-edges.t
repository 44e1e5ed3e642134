$ try() { local out; out=$("$@" 2>&1); echo "[$?] ${out%%$'\n'*}"; }; has() { show "$@" | paste -sd';' | sed 's/;/; /g'; }

## Each of these refusals has a number of its own.
$ for o in -Wmax_run_subjobs=2 -Wcomment=x -lselect=1:ncpus=1:ncpus=2 -lselect=1,place=group=ncpus -lmax_walltime=10 \
>   -lmin_walltime=100,max_walltime=10; do try alice qsub $o -- /bin/true; done
[127] qsub: Attribute has to be set on an array job
[155] qsub: Cannot set attribute, read only or insufficient permission  comment
[12] qsub: duplicated resource within a section of a select specification, resource is: ncpus
[252] qsub: Resource is not of type string or array_of_strings Resource_List.place
[58] qsub: Cannot have "max_walltime" without "min_walltime"
[59] qsub: "min_walltime" can not be greater than "max_walltime"

## With force, a job that said -r n is run again too.
$ job=$(alice qsub -r n -- /bin/sleep 1000); await $job substate 42; qrerun -W force $job; qmgr -c 'set server scheduling = True'
$ PATIENCE=10 await $job run_count 2; await $job substate 42; qdel -x $job; gone $job

## qdel -x leaves no history, also of a job that takes a while to end.
$ job=$(alice qsub -c n -P 'big bang' -- /bin/sleep 1000); await $job substate 42; has $job Checkpoint project
Checkpoint = n; project = big bang
$ alice qdel -x $job; gone $job; qselect -x

## A queue counts running subjobs beside their array.
$ job=$(alice qsub -J 1-4%2 -- /bin/sleep 1000); await ${job/[]/[2]} substate 42
$ qstat -Q | tail -1
workq                0     3 yes yes     0     2     0     0     0     0 Exe*
$ try alice qmsg hello $job | cut -d' ' -f-7; qstat -r
[181] qmsg: not supported for Array Jobs
$ alice qdel $job; await $job job_state F; try alice qdel -x ${job/[]/[1]} | cut -d' ' -f-8
[55] qdel: Request invalid for finished array subjob

## A resource's values are deleted with it. Sizes add up in a unit that people use.
$ qmgr -c 'create resource disk type = size, flag = qnh'; qmgr -c 'list resource disk' | grep flag
    flag = hqn
$ for on in 'node svr' server 'queue workq'; do qmgr -c "set $on resources_available.disk = 1gb"; done
$ qmgr -c 'set server resources_available.disk += 512mb'; qstat -Bf | grep disk
    resources_available.disk = 1536mb
$ qmgr -c 'delete resource disk'; { pbsnodes -a; qstat -Bf; qstat -Qf; } | grep -c disk
0
[exit 1]

## A queue refuses what means nothing to its type.
$ try qmgr -c 'set queue workq route_destinations = other'; qmgr -c 'create queue feed queue_type = route'
[178] qmgr obj=workq svr=default: Warning: type of queue workq incompatible with attribute route_destinations
$ try qmgr -c 'set queue feed max_run = [o:PBS_ALL=1]'
[178] qmgr obj=feed svr=default: Warning: type of queue feed incompatible with attribute max_run
