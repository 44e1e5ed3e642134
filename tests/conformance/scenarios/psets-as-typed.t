## Rule PS6. OpenPBS refuses the short node lines and a place without a select.
$ qmgr -c "set node svr resources_available.ncpus = 0"; vnode n1 ncpus=1; vnode n2 ncpus=1; vnode n3 ncpus=1
$ qmgr <<'END'
> create resource infiniband
> set resource infiniband type = string
> set resource infiniband flag = h
> set node n1 infiniband = A
> set node n2 infiniband = B
> unset node n3 infiniband
> set sched do_not_span_psets = True
> set sched only_explicit_psets = True
> END
$ for i in 0 1 2; do alice qsub -z -l place=group=infiniband -- /bin/sleep 1000; done
$ await 0 substate 42; await 1 substate 42; await 2 comment 'Not Running*'; for j in 0 1; do value $j exec_vnode; done | sort; show 2 job_state
(n1:ncpus=1)
(n2:ncpus=1)
job_state = Q
