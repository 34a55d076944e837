# Thirty seconds of blocks, counted in minute 10. Two nodes are scraped, and one of them shows it a scrape later.
rule_files: [../../../../deploy/prometheus/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'muster_app_block_total{job="muster-fleet", instance="a", app="a&b 店"}', values: 40x9 640x20}
      - {series: 'muster_app_block_total{job="muster-fleet", instance="b", app="a&b 店"}', values: 40x10 640x19}
      - {series: 'muster_app_block_total{job="muster-fleet", instance="a", app="blocked long ago"}', values: 999x30}
      - {series: 'muster_app_block_total{job="muster-fleet", instance="a", app="first seen with a history"}', values: _x7 999x20}
    alert_rule_test:
      - {alertname: SentinelCallsBlocked, eval_time: 9m}
      - alertname: SentinelCallsBlocked
        eval_time: 10m
        exp_alerts: &one
          - exp_labels: {job: muster-fleet, app: a&b 店, severity: warning}
            exp_annotations:
              summary: Sentinel is blocking calls in a&b 店
              description: >-
                About 600 calls were blocked in five minutes. Sentinel does not log by which rule.
                For the resources, see /api/v1/resources?app=a%26b+%E5%BA%97&sort=block&from=15m
      - {alertname: SentinelCallsBlocked, eval_time: 12m, exp_alerts: *one}
      - {alertname: SentinelCallsBlocked, eval_time: 16m}
