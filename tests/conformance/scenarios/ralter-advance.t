## A new reservation, its log lines and its accounting records.
## Differs from OpenPBS: the log gives epoch times.
$ alice pbs_rsub -I 20 -N first -R $(at 3600) -E $(at 7200) -l select=1:ncpus=3
R0.svr CONFIRMED
$ show R0 Reserve_Name reserve_state reserve_duration resv_nodes
Reserve_Name = first
reserve_state = RESV_CONFIRMED
reserve_duration = 3600
resv_nodes = (svr:ncpus=3)
$ logged 'New reservation submitted'; logged 'Reservation confirmed'
Resv;R0.svr;New reservation submitted start=T+3600 end=T+7200
Resv;R0.svr;Reservation confirmed
$ records U R0.svr; records Y R0.svr
U;R0.svr;requestor=alice@svr Interactive=20
Y;R0.svr;requestor=Scheduler@svr start=T+3600 end=T+7200 nodes=(svr:ncpus=3)

## Changing one time changes the duration.
$ alice pbs_ralter -I 20 -R $(at 3000) R0
pbs_ralter: R0.svr CONFIRMED
$ show R0 reserve_state reserve_duration
reserve_state = RESV_CONFIRMED
reserve_duration = 4200
$ alice pbs_ralter -I 20 -E $(at 7800) R0
pbs_ralter: R0.svr CONFIRMED
$ show R0 reserve_duration
reserve_duration = 4800
$ alice pbs_ralter -I 20 -R $(at 4000) -E $(at 5000) R0.svr
pbs_ralter: R0.svr CONFIRMED
$ show R0 reserve_duration Resource_List.walltime
reserve_duration = 1000
Resource_List.walltime = 00:16:40
$ logged 'Attempting to modify'; logged 'Reservation alter confirmed'; records Y R0.svr
Resv;R0.svr;Attempting to modify reservation start=T+3000
Resv;R0.svr;Attempting to modify reservation end=T+7800
Resv;R0.svr;Attempting to modify reservation start=T+4000 end=T+5000
Resv;R0.svr;Reservation alter confirmed
Resv;R0.svr;Reservation alter confirmed
Resv;R0.svr;Reservation alter confirmed
Y;R0.svr;requestor=Scheduler@svr start=T+3600 end=T+7200 nodes=(svr:ncpus=3)
Y;R0.svr;requestor=Scheduler@svr start=T+3000 end=T+7200 nodes=(svr:ncpus=3)
Y;R0.svr;requestor=Scheduler@svr start=T+3000 end=T+7800 nodes=(svr:ncpus=3)
Y;R0.svr;requestor=Scheduler@svr start=T+4000 end=T+5000 nodes=(svr:ncpus=3)

## Duration alone keeps the start.
$ alice pbs_ralter -I 20 -D 00:30:00 R0
pbs_ralter: R0.svr CONFIRMED
$ records Y R0.svr | tail -1
Y;R0.svr;requestor=Scheduler@svr start=T+4000 end=T+5800 nodes=(svr:ncpus=3)

## Name, mail points and mail list need no scheduler.
$ alice pbs_ralter -N second -m abe -M alice@svr R0
pbs_ralter: R0.svr ALTER REQUESTED
$ await R0 Reserve_Name second; show R0 reserve_state Mail_Points Mail_Users
reserve_state = RESV_CONFIRMED
Mail_Points = abe
Mail_Users = alice@svr

## A change that collides with another reservation is denied and leaves it as it was.
$ bob pbs_rsub -I 20 -R $(at 6000) -E $(at 9000) -l select=1:ncpus=3
R1.svr CONFIRMED
$ alice pbs_ralter -I 20 -E $(at 7000) R0
pbs_ralter: R0.svr DENIED
$ show R0 reserve_state reserve_duration; logged 'Reservation alter denied'
reserve_state = RESV_CONFIRMED
reserve_duration = 1800
Resv;R0.svr;Reservation alter denied
$ bob pbs_rsub -I 20 -R $(at 4500) -E $(at 5500) -l select=1:ncpus=3
R2.svr DENIED
$ logged 'Reservation denied'
Resv;R2.svr;Reservation denied

## Before it starts, it moves to other nodes rather than be denied.
$ vnode spare ncpus=3
$ alice pbs_ralter -I 20 -E $(at 7000) R0
pbs_ralter: R0.svr CONFIRMED
$ show R0 resv_nodes reserve_duration
resv_nodes = (spare:ncpus=3)
reserve_duration = 3000

## Without -I the command returns at once.
$ alice pbs_ralter -E $(at 7100) R0
pbs_ralter: R0.svr ALTER REQUESTED
$ await R0 reserve_duration 3100; await R0 reserve_state RESV_CONFIRMED

## Only the owner or a manager may alter it.
$ bob pbs_ralter -E $(at 7200) R0
pbs_ralter: Unauthorized Request
[exit 159]
$ pbs_ralter -I 20 -E $(at 7200) R0
pbs_ralter: R0.svr CONFIRMED

## Bad requests.
$ alice pbs_ralter -E $(at 1000) R0
pbs_ralter: Bad time specification(s)
[exit 238]
$ alice pbs_ralter -R $(at -1000) R0
pbs_ralter: Bad time specification(s)
[exit 238]
$ alice pbs_ralter -R tomorrow R0
pbs_ralter: illegal -R time value
[exit 2]
$ alice pbs_ralter -E $(at 7300) R99
pbs_ralter: Unknown Reservation Id
[exit 236]
$ show R0 reserve_state reserve_duration
reserve_state = RESV_CONFIRMED
reserve_duration = 3200
