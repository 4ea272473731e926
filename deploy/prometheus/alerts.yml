# docs/running/monitoring.md explains these. A healthy stream that is idle raises none of them.
groups:
  - name: d3cas
    rules:
      # Age alone is no fault: nothing is committed while nothing arrives.
      - alert: D3casSnapshotStale
        expr: >-
          max by (job) (d3cas_snapshot_stale) == 1
          or max by (job) (d3cas_commit_age_seconds > 300 and d3cas_lag_offsets > 0)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The snapshot is not kept up to date. Read the master's log.

      # The lowest lag now against the highest then, so that the rise and fall of each flush does not count.
      - alert: D3casLagGrowing
        expr: >-
          min by (job) (min_over_time(d3cas_lag_offsets[2m]))
          > max by (job) (max_over_time(d3cas_lag_offsets[2m] offset 5m))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Input arrives faster than it is clustered. Start more workers.

      # It must outlast the window, so that one bad batch passes without an alert.
      - alert: D3casPointsRejected
        expr: >-
          max by (job) (
            rate(d3cas_points_rejected_total[2m])
            / (rate(d3cas_points_rejected_total[2m]) + rate(d3cas_points_seen_total[2m]))
          ) > 0.01
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of points are rejected. The topic NAME.rejected says why.

      # Only while points arrive: when they stop, clusters fade into noise.
      - alert: D3casNoiseJump
        expr: >-
          max by (job) (d3cas_noise_share)
          - max by (job) (avg_over_time(d3cas_noise_share[1h] offset 10m)) > 0.2
          and max by (job) (rate(d3cas_points_seen_total[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Far more of the stream is noise than in the hour before. /v1/noise says where.

      # Only the leader counts: a master that has lost the lease keeps its last values.
      - alert: D3casGroupsWaiting
        expr: max by (job) (d3cas_master_group_wait_seconds and d3cas_master_leader == 1) > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: More groups change than the master can cluster. /v1/groups says whose points wait.

      - alert: D3casGroupsNearLimit
        expr: max by (job) (d3cas_groups / d3cas_max_groups) > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over 90% of --max-groups are in use. At the limit, new groups are rejected.

      # The rules above are silent without metrics, and a stopped container is no target at all.
      - alert: D3casServiceDown
        expr: >-
          max by (job) (up{job=~"d3cas-.+"}) == 0
          or max by (job) (d3cas_api_ready) == 0
          or absent(up{job="d3cas-api"})
          or absent(up{job="d3cas-master"})
          or absent(up{job="d3cas-worker"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No instance of this service is at work. Run d3cas status.
