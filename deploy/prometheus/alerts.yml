# Every node gives the same values. "max by" drops the node's labels, so there is
# one alert however many are scraped. The thresholds are yours to change.
groups:
  - name: muster-traffic
    rules:
      - alert: SentinelCallsBlocked
        expr: max by (job, app) (increase(muster_app_block_total[5m])) > 0
        labels:
          severity: warning
        annotations:
          summary: Sentinel is blocking calls in {{ $labels.app }}
          description: >-
            About {{ $value | printf "%.0f" }} calls were blocked in five minutes. Sentinel does not log by which rule.
            For the resources, see /api/v1/resources?app={{ $labels.app | urlquery }}&sort=block&from=15m

      - alert: SentinelCallsFailing
        expr: |
          max by (job, app) (rate(muster_app_exception_total[5m]) / rate(muster_app_success_total[5m])) > 0.05
          and max by (job, app) (increase(muster_app_exception_total[5m])) >= 10
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Calls are failing in {{ $labels.app }}
          description: >-
            {{ $value | humanizePercentage }} of the finished calls failed.
            For the resources, see /api/v1/resources?app={{ $labels.app | urlquery }}&sort=exception&from=15m

  - name: muster-rules
    rules:
      # A machine that has just started or stopped is unverified for a short time, so this waits.
      - alert: MusterRulesUnverified
        expr: max by (job, app) (muster_app_machines_unverified) > 0
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: Rules of {{ $labels.app }} may not be in force
          description: >-
            The wanted rules are not verified on {{ $value }} of its machines.
            For the machines and the cause, run: muster rules status {{ $labels.app }}

  - name: muster-collection
    rules:
      - alert: MusterAppLagging
        expr: max by (job, app) (muster_app_lag_seconds) > 120
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A machine of {{ $labels.app }} is not being collected
          description: >-
            Its data is {{ $value | humanizeDuration }} old, so the app's counters are too low. Nothing is lost while its log lasts.
            For the cause and the fix, see /api/v1/targets?app={{ $labels.app | urlquery }}

      # A machine that stops often leaves an unread tail, so that cause would fire in every deployment.
      - alert: MusterGapRecorded
        expr: |
          max by (job, app, cause) (
            muster_app_gap_seconds{cause!="unread_tail"} - min_over_time(muster_app_gap_seconds[15m])
          ) > 0
        labels:
          severity: warning
        annotations:
          summary: Some seconds of {{ $labels.app }} are incomplete for good
          description: >-
            {{ $value | humanizeDuration }} of new gaps have the cause {{ $labels.cause }}.
            For the machines and times, see /api/v1/gaps?app={{ $labels.app | urlquery }}

      - alert: MusterCountersStale
        expr: time() - max by (job) (muster_counted_timestamp_seconds) > 300
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Muster's counters have stopped
          description: No alert on blocks or errors can fire. See whether the job "rollup" is paused or failing, in /api/v1/jobs/rollup

      - alert: MusterScrapeFailing
        expr: max by (job) (up{job=~"muster-fleet.*"}) == 0 or absent(up{job=~"muster-fleet.*"})
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No Muster node serves the fleet's metrics
          description: No other alert of Muster's can fire. If a node is running, /metrics/fleet gives the cause.
