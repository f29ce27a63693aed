rule_files: [../rules.yaml]
evaluation_interval: 1m
tests:
  - name: two replicas raise one alert for each finding, and none for a healthy cluster
    interval: 1m
    input_series:
      - {series: 'ringtune_database_up{pod="a"}', values: 1x10}
      - {series: 'ringtune_regressed_sizes{pod="a",cluster="east",backend="Nccl",nodes="2",ranks="16",collective="AllReduce"}', values: 0 0 3 3 0}
      - {series: 'ringtune_regressed_sizes{pod="b",cluster="east",backend="Nccl",nodes="2",ranks="16",collective="AllReduce"}', values: 0 0 3 3 0}
      - {series: 'ringtune_regressed_sizes{pod="a",cluster="west",backend="Nccl",nodes="2",ranks="16",collective="AllReduce"}', values: 0x4}
      - {series: 'ringtune_slow_links{pod="a",cluster="east",backend="Cuda",nodes="4",ranks="32"}', values: 0 0 2 2 0}
      - {series: 'ringtune_slow_links{pod="b",cluster="east",backend="Cuda",nodes="4",ranks="32"}', values: 0 0 2 2 0}
      - {series: 'ringtune_profile_stale{pod="a",cluster="east",backend="Nccl",nodes="2",ranks="16"}', values: 0 0 1 1 0}
      - {series: 'ringtune_profile_stale{pod="b",cluster="east",backend="Nccl",nodes="2",ranks="16"}', values: 0 0 1 1 0}
    promql_expr_test:
      - {expr: 'ALERTS', eval_time: 1m}
      - {expr: 'ALERTS', eval_time: 4m}
    alert_rule_test:
      - alertname: RingtuneBandwidthRegression
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: east, backend: Nccl, nodes: "2", ranks: "16", collective: AllReduce}
            exp_annotations:
              summary: AllReduce has become slower on east
              description: With Nccl on 16 ranks, 3 size(s) are slower than in the sweep before, beyond noise. The sweep's page lists them, and what changed.
      - alertname: RingtuneSlowLink
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: east, backend: Cuda, nodes: "4", ranks: "32"}
            exp_annotations:
              summary: Nodes or links of east are slow
              description: The latest sweep of 4 nodes found 2 much slower than their peers. Its page names them.
      - alertname: RingtuneProfileStale
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, reason: Refused, cluster: east, backend: Nccl, nodes: "2", ranks: "16"}
            exp_annotations:
              summary: A profile of east no longer fits its jobs
              description: A job with another GPU model or NCCL was refused the profile for Nccl on 16 ranks, and runs untuned. Sweep again in that job's image.

  - name: the service is down only when every replica has been for five minutes
    interval: 1m
    input_series:
      - {series: 'ringtune_database_up{pod="a"}', values: 0x19 stale}
      - {series: 'ringtune_database_up{pod="b"}', values: 1x9 0x9 stale}
    promql_expr_test:
      - {expr: &down 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 14m}
      - expr: *down
        eval_time: 15m
        exp_samples: [{labels: '{alertname="RingtuneDatabaseDown"}', value: 1}]
      - {expr: *down, eval_time: 24m}
      - expr: *down
        eval_time: 25m
        exp_samples: [{labels: '{alertname="RingtuneTunerDown"}', value: 1}]
