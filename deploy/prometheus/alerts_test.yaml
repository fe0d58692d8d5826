# promtool test rules alerts_test.yaml. Each check lists every alert that is firing.
rule_files: [alerts.yaml]
tests:
  - name: every node is gone
    interval: 1m
    input_series:
      - {series: 'delayd_build_info', values: 1x4 stale}
    promql_expr_test:
      - eval_time: 6m
        expr: &firing 'count without (alertstate, severity) (ALERTS{alertstate="firing"})'
        exp_samples: []
      - eval_time: 8m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="DelaydAbsent"}', value: 1}

  - name: a store that is down hides what follows from it
    interval: 1m
    input_series:
      - {series: 'delayd_build_info', values: 1x60}
      - {series: 'delayd_store_up{instance="a"}', values: 1 0 1 0x20}
      - {series: 'delayd_backend_up{instance="a"}', values: 0x23}
      - {series: 'delayd_queue_gauges_up{instance="a"}', values: 0x23}
    promql_expr_test:
      - eval_time: 2m
        expr: *firing
        exp_samples: []
      - eval_time: 20m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="DelaydStoreDown", instance="a"}', value: 1}

  - name: a shard that is down makes one alert, however many nodes see it
    interval: 1m
    input_series:
      - {series: 'delayd_build_info', values: 1x60}
      - {series: 'delayd_store_shards_down{instance="a"}', values: 0 1x20}
      - {series: 'delayd_store_shards_down{instance="b"}', values: 0 1x20}
    promql_expr_test:
      - eval_time: 5m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="DelaydShardDown"}', value: 1}

  - name: the backend or the gauges fail with the store up
    interval: 1m
    input_series:
      - {series: 'delayd_build_info', values: 1x60}
      - {series: 'delayd_store_up{instance="a"}', values: 1x20}
      - {series: 'delayd_store_up{instance="b"}', values: 1x20}
      - {series: 'delayd_backend_up{instance="a"}', values: 0x20}
      - {series: 'delayd_backend_up{instance="b"}', values: 1x20}
      - {series: 'delayd_queue_gauges_up{instance="a"}', values: 1x20}
      - {series: 'delayd_queue_gauges_up{instance="b"}', values: 0x20}
    promql_expr_test:
      - eval_time: 4m
        expr: *firing
        exp_samples: []
      - eval_time: 6m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="DelaydBackendDown", instance="a"}', value: 1}
          - {labels: '{alertname="DelaydGaugesMissing", instance="b"}', value: 1}

  - name: a late queue has one alert, which names the cause, however many nodes show it
    interval: 1m
    input_series:
      - {series: 'delayd_build_info', values: 1x60}
      - {series: 'delayd_queue_oldest_overdue_seconds{queue="slow", instance="a"}', values: 0+60x40}
      - {series: 'delayd_queue_paused{queue="slow", instance="a"}', values: 0x40}
      - {series: 'delayd_queue_holding{queue="slow", instance="a"}', values: 0x40}
      - {series: 'delayd_queue_oldest_overdue_seconds{queue="slow", instance="b"}', values: 0+60x40}
      - {series: 'delayd_queue_paused{queue="slow", instance="b"}', values: 0x40}
      - {series: 'delayd_queue_holding{queue="slow", instance="b"}', values: 0x40}
      - {series: 'delayd_queue_oldest_overdue_seconds{queue="fine", instance="a"}', values: 2x40}
      - {series: 'delayd_queue_paused{queue="fine", instance="a"}', values: 0x40}
      - {series: 'delayd_queue_holding{queue="fine", instance="a"}', values: 0x40}
      - {series: 'delayd_queue_oldest_overdue_seconds{queue="held", instance="a"}', values: 0+60x40}
      - {series: 'delayd_queue_paused{queue="held", instance="a"}', values: 0x40}
      - {series: 'delayd_queue_holding{queue="held", instance="a"}', values: 1x40}
      - {series: 'delayd_queue_oldest_overdue_seconds{queue="paused", instance="a"}', values: 0+60x40}
      - {series: 'delayd_queue_paused{queue="paused", instance="a"}', values: 1x40}
      - {series: 'delayd_queue_holding{queue="paused", instance="a"}', values: 0x40}
      - {series: 'delayd_queue_oldest_overdue_seconds{queue="idle", instance="a"}', values: 0x40}
      - {series: 'delayd_queue_paused{queue="idle", instance="a"}', values: 1x40}
      - {series: 'delayd_queue_holding{queue="idle", instance="a"}', values: 0x40}
      - {series: 'delayd_queue_overdue_tasks{queue="paused", instance="a"}', values: 5x40}
      - {series: 'delayd_queue_overdue_tasks{queue="idle", instance="a"}', values: 0x40}
    promql_expr_test:
      - eval_time: 1m
        expr: *firing
        exp_samples: []
      - eval_time: 10m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="DelaydTasksOverdue", queue="slow"}', value: 1}
          - {labels: '{alertname="DelaydQueueHolding", queue="held"}', value: 1}
      - eval_time: 31m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="DelaydTasksOverdue", queue="slow"}', value: 1}
          - {labels: '{alertname="DelaydQueueHolding", queue="held"}', value: 1}
          - {labels: '{alertname="DelaydQueueLeftPaused", queue="paused"}', value: 1}

  - name: a failing queue pages once, unless it is holding or has been paused
    interval: 1m
    input_series:
      - {series: 'delayd_build_info', values: 1x60}
      - {series: 'delayd_queue_failing{queue="bad", instance="a"}', values: 0 1x3 0}
      - {series: 'delayd_queue_failing{queue="bad", instance="b"}', values: 0 1x3 0}
      - {series: 'delayd_queue_paused{queue="bad"}', values: 0x5}
      - {series: 'delayd_queue_holding{queue="bad"}', values: 0x5}
      - {series: 'delayd_queue_failing{queue="held"}', values: 0 1x3 0}
      - {series: 'delayd_queue_paused{queue="held"}', values: 0x5}
      - {series: 'delayd_queue_holding{queue="held"}', values: 1x4 0}
      - {series: 'delayd_queue_failing{queue="paused"}', values: 1x5}
      - {series: 'delayd_queue_paused{queue="paused"}', values: 1x5}
      - {series: 'delayd_queue_holding{queue="paused"}', values: 0x5}
    promql_expr_test:
      - eval_time: 1m
        expr: *firing
        exp_samples: []
      - eval_time: 3m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="DelaydQueueFailing", queue="bad"}', value: 1}
          - {labels: '{alertname="DelaydQueueHolding", queue="held"}', value: 1}
      - eval_time: 5m
        expr: *firing
        exp_samples: []

  - name: schedule calls that keep being refused page, and one mistake or a store that is down does not
    interval: 1m
    input_series:
      - {series: 'delayd_build_info', values: 1x60}
      - {series: 'delayd_tasks_refused_total{reason="queue_not_found", instance="a"}', values: 0+5x10 50x10}
      - {series: 'delayd_tasks_refused_total{reason="queue_not_found", instance="b"}', values: 0+5x10 50x10}
      - {series: 'delayd_tasks_refused_total{reason="invalid_argument"}', values: 0 500x20}
      - {series: 'delayd_tasks_refused_total{reason="store_unavailable"}', values: 0+9x20}
    promql_expr_test:
      - eval_time: 3m
        expr: *firing
        exp_samples: []
      - eval_time: 7m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="DelaydTasksRefused", reason="queue_not_found"}', value: 1}
      - eval_time: 15m
        expr: *firing
        exp_samples: []

  - name: one dead task alerts until it is dealt with
    interval: 1m
    input_series:
      - {series: 'delayd_build_info', values: 1x60}
      - {series: 'delayd_queue_dead_tasks{queue="q"}', values: 0 1 1 0}
    promql_expr_test:
      - eval_time: 0m
        expr: *firing
        exp_samples: []
      - eval_time: 1m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="DelaydDeadTasks", queue="q"}', value: 1}
      - eval_time: 3m
        expr: *firing
        exp_samples: []

  - name: failures count, and snoozes do not
    interval: 1m
    input_series:
      - {series: 'delayd_build_info', values: 1x60}
      - {series: 'delayd_attempts_total{queue="bad", result="succeeded"}', values: 0+80x20}
      - {series: 'delayd_attempts_total{queue="bad", result="failed"}', values: 0+20x20}
      - {series: 'delayd_attempts_total{queue="fine", result="snoozed"}', values: 0+95x20}
      - {series: 'delayd_attempts_total{queue="fine", result="failed"}', values: 0+5x20}
    promql_expr_test:
      - eval_time: 5m
        expr: *firing
        exp_samples: []
      - eval_time: 15m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="DelaydAttemptsFailing", queue="bad"}', value: 1}

  - name: an outbox lags, and refuses one row
    interval: 1m
    input_series:
      - {series: 'delayd_build_info', values: 1x60}
      - {series: 'delayd_outbox_lag_seconds{outbox="shop"}', values: 0 40 0 40x5 0x30}
      - {series: 'delayd_outbox_rows_total{outbox="shop", result="applied"}', values: 0+9x40}
      - {series: 'delayd_outbox_rows_total{outbox="shop", result="refused"}', values: 0x3 1x40}
    promql_expr_test:
      - eval_time: 2m
        expr: *firing
        exp_samples: []
      - eval_time: 6m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="DelaydOutboxLagging", outbox="shop"}', value: 1}
          - {labels: '{alertname="DelaydOutboxRefusals", outbox="shop"}', value: 1}
      - eval_time: 30m
        expr: *firing
        exp_samples: []

  - name: a schedule that keeps failing alerts, and one that failed once does not
    interval: 1m
    input_series:
      - {series: 'delayd_build_info', values: 1x60}
      - {series: 'delayd_schedule_failures_total{queue="stuck"}', values: 0+12x20}
      - {series: 'delayd_schedule_failures_total{queue="once"}', values: 0 1x20}
    promql_expr_test:
      - eval_time: 3m
        expr: *firing
        exp_samples: []
      - eval_time: 7m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="DelaydScheduleFailing", queue="stuck"}', value: 1}
