## Where OpenPBS strands or drops jobs. These expectations are qyard's own.
## Deleting a job that never ran counts as its failure.
$ alice qsub -z -h -- /bin/true; for type in afterok afternotok afterany; do alice qsub -z -W depend=$type:0 -- /bin/true; done
$ alice qdel 0; for j in 1 2 3; do await $j job_state F; show $j Exit_status; done; records A 1.svr
Exit_status unset
Exit_status = 0
Exit_status = 0
A;1.svr;Job deleted as result of dependency on job 0.svr

## Deleting a whole pipeline in one call starts none of it.
$ alice qsub -z -h -- /bin/true; alice qsub -z -W depend=afterany:4 -- /bin/touch $PWD/ran; alice qdel 4 5; await 5 job_state F; sleep 1; test ! -e ran

## A dependency that can never hold, or that reaches into another user's job, is refused.
$ refused() { "$@" >/dev/null 2>&1 || echo refused; }; alice qsub -z -h -- /bin/true; alice qsub -z -W depend=afterok:6 -- /bin/true
$ refused alice qsub -W depend=afterok:999 -- /bin/true; refused alice qalter -W depend=afterok:7 6
refused
refused
$ refused bob qsub -W depend=beforeok:6 -- /bin/true; refused bob qsub -W depend=runone:6 -- /bin/true; qselect | paste -sd' '
refused
refused
6.svr 7.svr
