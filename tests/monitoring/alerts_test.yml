# For `promtool test rules`. A sample a minute; 'a+bxn' is n steps of b from a.
rule_files: [../../deploy/prometheus/alerts.yml]
evaluation_interval: 1m

tests:
  - name: a healthy stream that falls idle, so that its clusters fade into noise, never alerts
    interval: 1m
    input_series:
      - {series: 'up{job="d3cas-api"}', values: 1x120}
      - {series: 'up{job="d3cas-master"}', values: 1x120}
      - {series: 'up{job="d3cas-worker"}', values: 1x120}
      - {series: 'd3cas_api_ready{job="d3cas-api"}', values: 1x120}
      - {series: 'd3cas_snapshot_stale{job="d3cas-api"}', values: 0x120}
      - {series: 'd3cas_commit_age_seconds{job="d3cas-api"}', values: 1x59 0+60x60}
      - {series: 'd3cas_lag_offsets{job="d3cas-api"}', values: 900x59 0x60}
      - {series: 'd3cas_points_seen_total{job="d3cas-api"}', values: 0+1000x59 59000x60}
      - {series: 'd3cas_points_rejected_total{job="d3cas-api"}', values: 0+1x59 59x60}
      - {series: 'd3cas_noise_share{job="d3cas-api"}', values: 0.05x59 1x60}
    promql_expr_test:
      - &never_fired
        expr: count_over_time(ALERTS{alertstate="firing", alertname!="D3casServiceDown"}[2h])
        eval_time: 2h
        exp_samples: []
      - {expr: 'count_over_time(ALERTS{alertname="D3casServiceDown"}[2h])', eval_time: 2h, exp_samples: []}

  - name: a takeover, a step in traffic, a backlog that drains, one bad batch and brief noise never alert
    interval: 1m
    input_series:
      - {series: 'd3cas_snapshot_stale{job="d3cas-api"}', values: 0x29 1 0x89}
      - {series: 'd3cas_lag_offsets{job="d3cas-api"}', values: 100x29 5000x29 90000-1500x60}
      - {series: 'd3cas_points_seen_total{job="d3cas-api"}', values: 0+1000x120}
      - {series: 'd3cas_points_rejected_total{job="d3cas-api"}', values: 0x29 5000x90}
      - {series: 'd3cas_noise_share{job="d3cas-api"}', values: 0.3x79 0.9x2 0.3x37}
    promql_expr_test: [*never_fired]

  - name: no master makes the snapshot stale, once for all APIs
    interval: 1m
    input_series:
      - {series: 'd3cas_snapshot_stale{job="d3cas-api", instance="a"}', values: 0x4 1x10}
      - {series: 'd3cas_snapshot_stale{job="d3cas-api", instance="b"}', values: 0x4 1x10}
    alert_rule_test:
      - &stale
        alertname: D3casSnapshotStale
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: d3cas-api, severity: critical}
            exp_annotations: {summary: The snapshot is not kept up to date. Read the master's log.}

  - name: so does input that waits while nothing is committed
    interval: 1m
    input_series:
      - {series: 'd3cas_snapshot_stale{job="d3cas-api"}', values: 0x10}
      - {series: 'd3cas_commit_age_seconds{job="d3cas-api"}', values: 0+60x10}
      - {series: 'd3cas_lag_offsets{job="d3cas-api"}', values: 40x10}
    alert_rule_test: [*stale]

  - name: lag that keeps growing alerts
    interval: 1m
    input_series:
      - {series: 'd3cas_lag_offsets{job="d3cas-api"}', values: 100x9 100+500x20}
    alert_rule_test:
      - alertname: D3casLagGrowing
        eval_time: 20m
        exp_alerts:
          - exp_labels: &warning {job: d3cas-api, severity: warning}
            exp_annotations: {summary: Input arrives faster than it is clustered. Start more workers.}

  - name: rejections alert, also when no point at all is accepted
    interval: 1m
    input_series:
      - {series: 'd3cas_points_seen_total{job="d3cas-api"}', values: 0+1000x10 10000x10}
      - {series: 'd3cas_points_rejected_total{job="d3cas-api"}', values: 0+20x21}
    alert_rule_test:
      - alertname: D3casPointsRejected
        eval_time: 9m
        exp_alerts: &rejected
          - exp_labels: *warning
            exp_annotations: {summary: Over 1% of points are rejected. The topic NAME.rejected says why.}
      - {alertname: D3casPointsRejected, eval_time: 20m, exp_alerts: *rejected}

  - name: a jump in noise alerts, until it is the new normal
    interval: 1m
    input_series:
      - {series: 'd3cas_points_seen_total{job="d3cas-api"}', values: 0+1000x130}
      - {series: 'd3cas_noise_share{job="d3cas-api"}', values: 0.05x59 0.4x70}
    alert_rule_test:
      - alertname: D3casNoiseJump
        eval_time: 66m
        exp_alerts:
          - exp_labels: *warning
            exp_annotations:
              summary: Far more of the stream is noise than in the hour before. /v1/noise says where.
      - {alertname: D3casNoiseJump, eval_time: 130m, exp_alerts: []}

  - name: groups alert near their limit, and when they keep waiting on the master that leads
    interval: 1m
    input_series:
      - {series: 'd3cas_max_groups{job="d3cas-api"}', values: 1000x30}
      - {series: 'd3cas_master_leader{job="d3cas-master", instance="a"}', values: 1x19 0x10}
      - {series: 'd3cas_groups{job="d3cas-api"}', values: 900x9 901x20}
      - {series: 'd3cas_master_group_wait_seconds{job="d3cas-master", instance="a"}', values: 5x5 90x1 5x1 90x20}
    alert_rule_test:
      - {alertname: D3casGroupsWaiting, eval_time: 9m, exp_alerts: []}
      - {alertname: D3casGroupsNearLimit, eval_time: 9m, exp_alerts: []}
      - alertname: D3casGroupsWaiting
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: d3cas-master, severity: warning}
            exp_annotations:
              summary: More groups change than the master can cluster. /v1/groups says whose points wait.
      - alertname: D3casGroupsNearLimit
        eval_time: 16m
        exp_alerts:
          - exp_labels: *warning
            exp_annotations:
              summary: Over 90% of --max-groups are in use. At the limit, new groups are rejected.
      - {alertname: D3casGroupsWaiting, eval_time: 25m, exp_alerts: []}

  - name: a service alerts when it has vanished or is not ready, but not while one replica works
    interval: 1m
    input_series:
      - {series: 'up{job="d3cas-api"}', values: 1x10}
      - {series: 'd3cas_api_ready{job="d3cas-api"}', values: 0x10}
      - {series: 'up{job="d3cas-master"}', values: 1 1 stale}
      - {series: 'up{job="d3cas-worker", instance="a"}', values: 0x10}
      - {series: 'up{job="d3cas-worker", instance="b"}', values: 1x10}
    alert_rule_test:
      - alertname: D3casServiceDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: d3cas-api, severity: critical}
            exp_annotations: &down {summary: No instance of this service is at work. Run d3cas status.}
          - exp_labels: {job: d3cas-master, severity: critical}
            exp_annotations: *down
