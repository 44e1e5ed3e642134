## Differs from OpenPBS: epoch times in the log, the key
## recurrence_rule, the wording of the interference log line, and index= in the Y record of an alter.
$ export PBS_TZID=UTC
$ alice pbs_rsub -R $(at 30) -E $(at 630) -r 'FREQ=HOURLY;COUNT=3' -l select=1:ncpus=2
S0.svr UNCONFIRMED
$ await S0 reserve_state RESV_CONFIRMED
$ show S0 reserve_state reserve_rrule reserve_index reserve_count reserve_duration
reserve_state = RESV_CONFIRMED
reserve_rrule = FREQ=HOURLY;COUNT=3
reserve_index = 1
reserve_count = 3
reserve_duration = 600
$ logged 'New reservation submitted'; records U S0.svr; records Y S0.svr
Resv;S0.svr;New reservation submitted start=T+30 end=T+630 recurrence_rule=FREQ=HOURLY;COUNT=3 timezone=UTC
U;S0.svr;requestor=alice@svr recurrence_rule=FREQ=HOURLY;COUNT=3 timezone=UTC
Y;S0.svr;requestor=Scheduler@svr start=T+30 end=T+630 nodes=(svr:ncpus=2) count=3

## An occurrence may not reach into a later one.
$ alice pbs_ralter -I 20 -E $(at 3700) S0
pbs_ralter: Requested time(s) will interfere with a later occurrence
[exit 75]
$ logged 'interfere with a later occurrence'
Resv;S0.svr;The requested time(s) would interfere with a later occurrence
$ show S0 reserve_duration
reserve_duration = 600

## Only the next occurrence changes.
$ alice pbs_ralter -I 20 -E $(at 45) S0
pbs_ralter: S0.svr CONFIRMED
$ show S0 reserve_duration reserve_index; records Y S0.svr | tail -1
reserve_duration = 15
reserve_index = 1
Y;S0.svr;requestor=Scheduler@svr start=T+30 end=T+45 nodes=(svr:ncpus=2) count=3 index=1
$ PATIENCE=70 await S0 reserve_index 2; await S0 reserve_state RESV_CONFIRMED
$ show S0 reserve_duration reserve_count; echo $(( $(date -d "$(value S0 reserve_start)" +%s) - T ))
reserve_duration = 600
reserve_count = 3
3630
$ alice pbs_ralter -I 20 -R $(at 3000) S0
pbs_ralter: S0.svr CONFIRMED
$ show S0 reserve_duration; records Y S0.svr | tail -1
reserve_duration = 1230
Y;S0.svr;requestor=Scheduler@svr start=T+3000 end=T+4230 nodes=(svr:ncpus=2) count=3 index=2
$ alice pbs_rdel S0
$ gone S0
