rule_files: [../../../../deploy/prometheus/alerts.yml]
tests:
  - name: errors
    interval: 1m
    input_series:
      - {series: 'muster_app_success_total{job="j", instance="a", app="shop"}', values: 0+1000x40}
      - {series: 'muster_app_exception_total{job="j", instance="a", app="shop"}', values: 0+100x20 2000x19}
      - {series: 'muster_app_success_total{job="j", instance="b", app="shop"}', values: 0+1000x40}
      - {series: 'muster_app_exception_total{job="j", instance="b", app="shop"}', values: 0+100x20 2000x19}
      - {series: 'muster_app_success_total{job="j", instance="a", app="a small share"}', values: 0+1000x40}
      - {series: 'muster_app_exception_total{job="j", instance="a", app="a small share"}', values: 0+40x40}
      - {series: 'muster_app_success_total{job="j", instance="a", app="few calls"}', values: 0+1x40}
      - {series: 'muster_app_exception_total{job="j", instance="a", app="few calls"}', values: 0+1x40}
    alert_rule_test:
      - {alertname: SentinelCallsFailing, eval_time: 4m}
      - alertname: SentinelCallsFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: j, app: shop, severity: warning}
            exp_annotations:
              summary: Calls are failing in shop
              description: 10% of the finished calls failed. For the resources, see /api/v1/resources?app=shop&sort=exception&from=15m
      - {alertname: SentinelCallsFailing, eval_time: 26m}

  - name: rules
    interval: 1m
    input_series:
      - {series: 'muster_app_machines_unverified{job="j", instance="a", app="shop"}', values: 2x12 0x5}
      - {series: 'muster_app_machines_unverified{job="j", instance="b", app="shop"}', values: 2x12 0x5}
      - {series: 'muster_app_machines_unverified{job="j", instance="a", app="deployed"}', values: 0x6 1x5 0x5}
    alert_rule_test:
      - {alertname: MusterRulesUnverified, eval_time: 9m}
      - alertname: MusterRulesUnverified
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: j, app: shop, severity: critical}
            exp_annotations:
              summary: Rules of shop may not be in force
              description: "The wanted rules are not verified on 2 of its machines. For the machines and the cause, run: muster rules status shop"
      - {alertname: MusterRulesUnverified, eval_time: 14m}

  - name: lag
    interval: 1m
    input_series:
      - {series: 'muster_app_lag_seconds{job="j", instance="a", app="shop"}', values: 0+60x10 5x5}
      - {series: 'muster_app_lag_seconds{job="j", instance="b", app="shop"}', values: 0+60x10 5x5}
      - {series: 'muster_app_lag_seconds{job="j", instance="a", app="caught up"}', values: 5x7 600 300 130 5x5}
    alert_rule_test:
      - alertname: MusterAppLagging
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: j, app: shop, severity: warning}
            exp_annotations:
              summary: A machine of shop is not being collected
              description: >-
                Its data is 10m 0s old, so the app's counters are too low. Nothing is lost while its log lasts.
                For the cause and the fix, see /api/v1/targets?app=shop
      - {alertname: MusterAppLagging, eval_time: 11m}

  - name: gaps
    interval: 1m
    input_series:
      - {series: 'muster_app_gap_seconds{job="j", instance="a", app="shop", cause="log_rolled"}', values: 5x9 95x30}
      - {series: 'muster_app_gap_seconds{job="j", instance="b", app="shop", cause="log_rolled"}', values: 5x9 95x30}
      - {series: 'muster_app_gap_seconds{job="j", instance="a", app="shop", cause="unread_tail"}', values: 0x9 60x30}
      - {series: 'muster_app_gap_seconds{job="j", instance="a", app="a day later", cause="log_rolled"}', values: 90x9 5x30}
    alert_rule_test:
      - {alertname: MusterGapRecorded, eval_time: 9m}
      - alertname: MusterGapRecorded
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: j, app: shop, cause: log_rolled, severity: warning}
            exp_annotations:
              summary: Some seconds of shop are incomplete for good
              description: 1m 30s of new gaps have the cause log_rolled. For the machines and times, see /api/v1/gaps?app=shop
      - {alertname: MusterGapRecorded, eval_time: 26m}

  - name: the roll-up stops in minute 10, the first node in minute 5, and the second in minute 30
    interval: 1m
    input_series:
      - {series: 'muster_counted_timestamp_seconds{job="muster-fleet", instance="b"}', values: 0+60x10 600x18 stale}
      - {series: 'up{job="muster-fleet", instance="a"}', values: 1x4 0x35}
      - {series: 'up{job="muster-fleet", instance="b"}', values: 1x29 0x10}
    alert_rule_test:
      - {alertname: MusterCountersStale, eval_time: 15m}
      - alertname: MusterCountersStale
        eval_time: 21m
        exp_alerts:
          - exp_labels: {job: muster-fleet, severity: critical}
            exp_annotations:
              summary: Muster's counters have stopped
              description: No alert on blocks or errors can fire. See whether the job "rollup" is paused or failing, in /api/v1/jobs/rollup
      - {alertname: MusterScrapeFailing, eval_time: 29m}
      - alertname: MusterScrapeFailing
        eval_time: 35m
        exp_alerts:
          - exp_labels: {job: muster-fleet, severity: critical}
            exp_annotations: &unscraped
              summary: No Muster node serves the fleet's metrics
              description: No other alert of Muster's can fire. If a node is running, /metrics/fleet gives the cause.

  - name: no target at all
    interval: 1m
    alert_rule_test:
      - alertname: MusterScrapeFailing
        eval_time: 5m
        exp_alerts:
          - {exp_labels: {severity: critical}, exp_annotations: *unscraped}
