# The REST routes. They live here so that the .proto files need no Google API imports.
type: google.api.Service
config_version: 3
http:
  rules:
    - selector: delayd.v1.QueueService.PutQueue
      put: /v1/queues/{name}
      body: "*"
    - selector: delayd.v1.QueueService.GetQueue
      get: /v1/queues/{name}
    - selector: delayd.v1.QueueService.ListQueues
      get: /v1/queues
    - selector: delayd.v1.QueueService.DeleteQueue
      delete: /v1/queues/{name}
    - selector: delayd.v1.QueueService.PauseQueue
      post: /v1/queues/{name}:pause
      body: "*"
    - selector: delayd.v1.QueueService.ResumeQueue
      post: /v1/queues/{name}:resume
      body: "*"
    - selector: delayd.v1.QueueService.GetQueueStats
      get: /v1/queues/{name}/stats
    - selector: delayd.v1.QueueService.GetTotals
      get: /v1/totals
    - selector: delayd.v1.QueueService.GetCaller
      get: /v1/caller
    - selector: delayd.v1.QueueService.ListRelays
      get: /v1/relays

    - selector: delayd.v1.ScheduleService.PutSchedule
      put: /v1/queues/{queue}/schedules/{name}
      body: "*"
    - selector: delayd.v1.ScheduleService.GetSchedule
      get: /v1/queues/{queue}/schedules/{name}
    - selector: delayd.v1.ScheduleService.ListSchedules
      get: /v1/queues/{queue}/schedules
    - selector: delayd.v1.ScheduleService.ListScheduleRuns
      get: /v1/queues/{queue}/schedules/{name}/runs
    - selector: delayd.v1.ScheduleService.DeleteSchedule
      delete: /v1/queues/{queue}/schedules/{name}
    - selector: delayd.v1.ScheduleService.PauseSchedule
      post: /v1/queues/{queue}/schedules/{name}:pause
      body: "*"
    - selector: delayd.v1.ScheduleService.ResumeSchedule
      post: /v1/queues/{queue}/schedules/{name}:resume
      body: "*"

    - selector: delayd.v1.TaskService.ScheduleTask
      post: /v1/queues/{queue}/tasks
      body: "*"
    - selector: delayd.v1.TaskService.GetTask
      get: /v1/queues/{queue}/tasks/{id}
    - selector: delayd.v1.TaskService.ListTasks
      get: /v1/queues/{queue}/tasks
    - selector: delayd.v1.TaskService.CancelTask
      post: /v1/queues/{queue}/tasks/{id}:cancel
      body: "*"
    - selector: delayd.v1.TaskService.RescheduleTask
      post: /v1/queues/{queue}/tasks/{id}:reschedule
      body: "*"
    - selector: delayd.v1.TaskService.ReplayTask
      post: /v1/queues/{queue}/tasks/{id}:replay
      body: "*"
    - selector: delayd.v1.TaskService.EraseTask
      post: /v1/queues/{queue}/tasks/{id}:erase
      body: "*"
    - selector: delayd.v1.TaskService.CheckTasks
      post: /v1/queues/{queue}/tasks:check
      body: "*"
    - selector: delayd.v1.TaskService.BatchScheduleTasks
      post: /v1/queues/{queue}/tasks:batchSchedule
      body: "*"
    - selector: delayd.v1.TaskService.BatchCancelTasks
      post: /v1/queues/{queue}/tasks:batchCancel
      body: "*"
    - selector: delayd.v1.TaskService.BatchRescheduleTasks
      post: /v1/queues/{queue}/tasks:batchReschedule
      body: "*"
    - selector: delayd.v1.TaskService.CountTasks
      get: /v1/queues/{queue}/tasks:count
    - selector: delayd.v1.TaskService.ListDeadGroups
      get: /v1/queues/{queue}/deadGroups

    - selector: delayd.v1.TaskService.LeaseTasks
      post: /v1/queues/{queue}/tasks:lease
      body: "*"
    - selector: delayd.v1.TaskService.AckTasks
      post: /v1/queues/{queue}/tasks:ack
      body: "*"

    - selector: delayd.v1.TaskService.BulkReplayTasks
      post: /v1/queues/{queue}/tasks:bulkReplay
      body: "*"
    - selector: delayd.v1.TaskService.BulkCancelTasks
      post: /v1/queues/{queue}/tasks:bulkCancel
      body: "*"
    - selector: delayd.v1.TaskService.BulkRunTasks
      post: /v1/queues/{queue}/tasks:bulkRun
      body: "*"
    - selector: delayd.v1.TaskService.BulkPostponeTasks
      post: /v1/queues/{queue}/tasks:bulkPostpone
      body: "*"
    - selector: delayd.v1.TaskService.GetOperation
      get: /v1/queues/{queue}/operations/{id}
    - selector: delayd.v1.TaskService.StopOperation
      post: /v1/queues/{queue}/operations/{id}:stop
      body: "*"
    - selector: delayd.v1.TaskService.UndoOperation
      post: /v1/queues/{queue}/operations/{id}:undo
      body: "*"
    - selector: delayd.v1.TaskService.ListOperations
      get: /v1/queues/{queue}/operations
    - selector: delayd.v1.TaskService.ListAuditEvents
      get: /v1/audit

    - selector: delayd.v1.ClockService.GetClock
      get: /v1/clock
    - selector: delayd.v1.ClockService.AdvanceClock
      post: /v1/clock:advance
      body: "*"
