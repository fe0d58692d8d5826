# The job label keeps deployments apart: give each store's nodes a job of their own.
# With several deployments, copy DelaydAbsent for each job.
groups:
  - name: delayd
    rules:
      - alert: DelaydAbsent
        expr: absent(delayd_build_info)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No delayd node is being scraped. If none is running, no task fires."
          runbook_url: https://github.com/delayd/delayd/blob/main/docs/runbooks.md#the-store-is-down

      - alert: DelaydStoreDown
        expr: delayd_store_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach the store. It accepts nothing and fires nothing."
          runbook_url: https://github.com/delayd/delayd/blob/main/docs/runbooks.md#the-store-is-down

      - alert: DelaydShardDown
        expr: max by (job) (delayd_store_shards_down) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "A shard of the task table is down. Its tasks are neither accepted nor fired; the others go on."
          runbook_url: https://github.com/delayd/delayd/blob/main/docs/runbooks.md#the-store-is-down

      - alert: DelaydTasksOverdue
        expr: >-
          max by (job, queue) (delayd_queue_oldest_overdue_seconds) > 60
          unless max by (job, queue) (delayd_queue_paused + delayd_queue_holding) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Queue {{ $labels.queue }} is over a minute behind. Check its receiver's speed, max_concurrency and max_rate, or that its workers are running."
          runbook_url: https://github.com/delayd/delayd/blob/main/docs/runbooks.md#tasks-are-overdue

      - alert: DelaydQueueHolding
        expr: max by (job, queue) (delayd_queue_holding) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Queue {{ $labels.queue }} is keeping its tasks back until its target answers again."
          runbook_url: https://github.com/delayd/delayd/blob/main/docs/runbooks.md#the-receiver-is-down

      - alert: DelaydQueueFailing
        expr: >-
          max by (job, queue) (delayd_queue_failing) == 1
          unless max by (job, queue) (delayd_queue_paused + delayd_queue_holding) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Attempts in queue {{ $labels.queue }} fail, and none succeeds. Its stats show the error."
          runbook_url: https://github.com/delayd/delayd/blob/main/docs/runbooks.md#attempts-fail

      - alert: DelaydTasksRefused
        expr: sum by (job, reason) (increase(delayd_tasks_refused_total{reason!="store_unavailable"}[3m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Schedule calls keep being refused, as {{ $labels.reason }}, so their timers do not exist. The log names the token and the queue."
          runbook_url: https://github.com/delayd/delayd/blob/main/docs/runbooks.md#timers-are-not-being-created

      - alert: DelaydDeadTasks
        expr: max by (job, queue) (delayd_queue_dead_tasks) > 0
        labels: {severity: critical}
        annotations:
          summary: "Queue {{ $labels.queue }} has DEAD tasks. They stay until someone replays or cancels them."
          runbook_url: https://github.com/delayd/delayd/blob/main/docs/runbooks.md#tasks-are-dead

      - alert: DelaydOutboxLagging
        expr: max by (job, outbox) (delayd_outbox_lag_seconds) > 30
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Outbox {{ $labels.outbox }} is over 30 s behind, so its schedules and cancels are late."
          runbook_url: https://github.com/delayd/delayd/blob/main/docs/runbooks.md#timers-are-not-being-created

      - alert: DelaydOutboxRefusals
        expr: sum by (job, outbox) (increase(delayd_outbox_rows_total{result="refused"}[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "Outbox {{ $labels.outbox }} has refused rows. Their error column says why."
          runbook_url: https://github.com/delayd/delayd/blob/main/docs/runbooks.md#timers-are-not-being-created

      - alert: DelaydScheduleFailing
        expr: sum by (job, queue) (increase(delayd_schedule_failures_total[3m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "A recurring schedule of queue {{ $labels.queue }} is not getting its occurrences. The log says which, and why."
          runbook_url: https://github.com/delayd/delayd/blob/main/docs/runbooks.md#timers-are-not-being-created

      - alert: DelaydQueueLeftPaused
        expr: max by (job, queue) (delayd_queue_paused == 1 and delayd_queue_overdue_tasks > 0)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Queue {{ $labels.queue }} has been paused for 30 minutes with tasks due."
          runbook_url: https://github.com/delayd/delayd/blob/main/docs/runbooks.md#tasks-are-overdue

      - alert: DelaydAttemptsFailing
        expr: >-
          sum by (job, queue) (rate(delayd_attempts_total{result=~"failed|refused|unknown"}[5m]))
          / sum by (job, queue) (rate(delayd_attempts_total[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over a tenth of the attempts of queue {{ $labels.queue }} fail."
          runbook_url: https://github.com/delayd/delayd/blob/main/docs/runbooks.md#attempts-fail

      - alert: DelaydBackendDown
        expr: delayd_backend_up == 0 and delayd_store_up == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The backend of {{ $labels.instance }} is failing. Tasks still fire, up to 5 s late."
          runbook_url: https://github.com/delayd/delayd/blob/main/docs/runbooks.md#the-backend-is-down

      - alert: DelaydGaugesMissing
        expr: delayd_queue_gauges_up == 0 and delayd_store_up == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot count its queues' tasks in time, so the alerts on queues may be silent."
          runbook_url: https://github.com/delayd/delayd/blob/main/docs/runbooks.md#the-store-is-down
