# Time starts at 0 here, so a timestamp of 0 is long ago only from day 3 on.
rule_files: [../rules.yaml]
evaluation_interval: 1d
tests:
  - name: a wrong result or a failure on day 4 is reported for three days, and a profile is old after 30
    interval: 1d
    input_series:
      - {series: 'ringtune_wrong_result_timestamp_seconds{cluster="east"}', values: 0x3 345600x5}
      - {series: 'ringtune_wrong_result_timestamp_seconds{cluster="west"}', values: 0x9}
      - {series: 'ringtune_sweep_failure_timestamp_seconds{cluster="east",ranks="8"}', values: 0x3 345600 0x4}
      - {series: 'ringtune_sweep_failure_timestamp_seconds{cluster="west",ranks="8"}', values: 0x9}
      - {series: 'ringtune_operator_sweep_failure_timestamp_seconds{cluster="west"}', values: 0x3 345600x5}
      - {series: 'ringtune_profile_timestamp_seconds{cluster="east",ranks="8"}', values: 0x31}
      - {series: 'ringtune_profile_timestamp_seconds{cluster="west",ranks="8"}', values: 0x7 691200x23}
    promql_expr_test:
      - expr: &firing count by (alertname, cluster) (ALERTS{alertname!="RingtuneTunerDown"})
        eval_time: 3d
      - expr: *firing
        eval_time: 4d
        exp_samples:
          - {labels: '{alertname="RingtuneWrongResult",cluster="east"}', value: 1}
          - {labels: '{alertname="RingtuneSweepFailing",cluster="east"}', value: 1}
          - {labels: '{alertname="RingtuneSweepFailing",cluster="west"}', value: 1}
      - expr: *firing
        eval_time: 6d
        exp_samples:
          - {labels: '{alertname="RingtuneWrongResult",cluster="east"}', value: 1}
          - {labels: '{alertname="RingtuneSweepFailing",cluster="west"}', value: 1}
      - {expr: *firing, eval_time: 7d}
      - {expr: *firing, eval_time: 30d}
      - expr: *firing
        eval_time: 31d
        exp_samples:
          - {labels: '{alertname="RingtuneProfileStale",cluster="east"}', value: 1}
