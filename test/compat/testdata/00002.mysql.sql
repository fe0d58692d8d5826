CREATE TABLE `delayd_audit` (
  `num` bigint NOT NULL AUTO_INCREMENT,
  `token` bigint NOT NULL,
  `created_at` bigint NOT NULL,
  `actor` varbinary(255) NOT NULL,
  `action` varbinary(64) NOT NULL,
  `queue` varbinary(64) NOT NULL,
  `detail` blob NOT NULL,
  `confirmed` tinyint NOT NULL DEFAULT '0',
  PRIMARY KEY (`num`),
  UNIQUE KEY `token` (`token`),
  KEY `delayd_audit_queue` (`queue`,`num`),
  KEY `delayd_audit_created` (`created_at`)
) ENGINE=InnoDB AUTO_INCREMENT=17 DEFAULT CHARSET=utf8mb3;
INSERT INTO delayd_audit VALUES ('1', '2190590902534069939', '1798559688887', '', 'PutQueue', 'orders', 'created; disable_hold: true; http.headers.Authorization: "****"; http.success_when.field: "code"; http.url: "http://127.0.0.1:38649"; max_concurrency: 9; max_rate: 500.5; retention: "3653d"; retry.max_attempts: 7; retry.max_backoff: "2h"; retry.min_backoff: "1h"; signing_secrets: ["whsec_****eecf6830"]; timeout: "8s"', '1');
INSERT INTO delayd_audit VALUES ('2', '765751462654494887', '1798559688903', '', 'PutQueue', 'paused', 'created; grpc.address: "127.0.0.1:1"; grpc.tls: true; max_concurrency: 64; retention: "7d"; retry.max_attempts: 100; retry.max_backoff: "5m"; retry.min_backoff: "1s"; timeout: "10s"', '1');
INSERT INTO delayd_audit VALUES ('3', '2102310643470874703', '1798559688908', '', 'PutQueue', 'broker', 'created; amqp.exchange: "orders"; amqp.routing_key: "timeout"; amqp.url: "amqp://user:****@127.0.0.1:1/shop"; max_concurrency: 64; retention: "7d"; retry.max_attempts: 100; retry.max_backoff: "5m"; retry.min_backoff: "1s"; timeout: "10s"', '1');
INSERT INTO delayd_audit VALUES ('4', '3319486083766315841', '1798559688913', '', 'PutQueue', 'deleted', 'created; http.url: "http://127.0.0.1:38649"; max_concurrency: 64; retention: "7d"; retry.max_attempts: 100; retry.max_backoff: "5m"; retry.min_backoff: "1s"; timeout: "10s"', '1');
INSERT INTO delayd_audit VALUES ('5', '3638283302747933812', '1798559688920', '', 'PauseQueue', 'paused', 'paused: unset -> true', '1');
INSERT INTO delayd_audit VALUES ('6', '7334266863986481737', '1798559688936', '', 'DeleteQueue', 'deleted', 'deleted; http.url: "http://127.0.0.1:38649"; max_concurrency: 64; retention: "7d"; retry.max_attempts: 100; retry.max_backoff: "5m"; retry.min_backoff: "1s"; timeout: "10s"', '1');
INSERT INTO delayd_audit VALUES ('7', '5009549391528691022', '1798559689622', '', 'BulkPostponeTasks', 'orders', 'operation finished matched 1; action: "POSTPONE"; by: "1h"; filter.id_prefix: "postponed"', '1');
INSERT INTO delayd_audit VALUES ('8', '2881766994009293080', '1798559689653', '', 'PutQueue', 'workers', 'created; max_concurrency: 64; retention: "3653d"; retry.max_attempts: 3; retry.max_backoff: "5m"; retry.min_backoff: "1s"; retry.schedule: ["1s","1m"]; timeout: "12s"', '1');
INSERT INTO delayd_audit VALUES ('9', '6988868348262096884', '1798559689667', '', 'PutQueue', 'recurring', 'created; max_concurrency: 64; retention: "7d"; retry.max_attempts: 100; retry.max_backoff: "5m"; retry.min_backoff: "1s"; timeout: "10s"', '1');
INSERT INTO delayd_audit VALUES ('10', '795653939887156238', '1798559689674', '', 'PutQueue', 'exact', 'created; exact: true; expire_after: "1h"; grpc.address: "127.0.0.1:1"; max_concurrency: 64; retention: "7d"; retry.max_attempts: 100; retry.max_backoff: "5m"; retry.min_backoff: "1s"; timeout: "10s"', '1');
INSERT INTO delayd_audit VALUES ('11', '3599046664354047923', '1798559689688', '', 'PutSchedule', 'recurring', 'schedule "often"; created; catch_up: "LATEST"; content_type: "application/json"; every: "5s"; payload: 44 bytes (sha256 61e1f1b0)', '1');
INSERT INTO delayd_audit VALUES ('12', '657148477015330397', '1798559689714', '', 'PutSchedule', 'recurring', 'schedule "nightly"; created; catch_up: "ALL"; content_type: "application/json"; cron: "30 2 * * *"; time_zone: "Europe/Berlin"', '1');
INSERT INTO delayd_audit VALUES ('13', '3843085165946480175', '1798559689733', '', 'PauseSchedule', 'recurring', 'schedule "nightly"; paused: unset -> true', '1');
INSERT INTO delayd_audit VALUES ('14', '8113345259758207504', '1798559689787', '', 'BulkCancelTasks', 'workers', 'operation undoable matched 1; action: "CANCEL"; filter.id_prefix: "undoable"; max_matched: 1', '1');
INSERT INTO delayd_audit VALUES ('15', '6914320195993784945', '1798559689824', '', 'BulkCancelTasks', 'workers', 'operation undone matched 1; action: "CANCEL"; filter.id_prefix: "undone"; max_matched: 1', '1');
INSERT INTO delayd_audit VALUES ('16', '5525177672678912177', '1798559689857', '', 'UndoOperation', 'workers', 'operation undo-undone matched 1; action: "UNDO"; filter.id_prefix: "undone"; undoes: "undone"', '1');
CREATE TABLE `delayd_deployment` (
  `singleton` tinyint NOT NULL,
  `name` varbinary(32) NOT NULL,
  PRIMARY KEY (`singleton`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb3;
INSERT INTO delayd_deployment VALUES ('1', '1486c7094cef');
CREATE TABLE `delayd_migration_lock` (
  `lock_id` bigint NOT NULL,
  `locked` tinyint(1) NOT NULL DEFAULT '0',
  `locked_at` datetime(6) DEFAULT NULL,
  `locked_by` text,
  `lease_expires_at` datetime(6) DEFAULT NULL,
  `updated_at` datetime(6) DEFAULT NULL,
  PRIMARY KEY (`lock_id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb3;
INSERT INTO delayd_migration_lock VALUES ('4097083626', '0', NULL, NULL, NULL, '2026-12-29 15:54:48.848762');
CREATE TABLE `delayd_migrations` (
  `id` bigint unsigned NOT NULL AUTO_INCREMENT,
  `version_id` bigint NOT NULL,
  `is_applied` tinyint(1) NOT NULL,
  `tstamp` datetime DEFAULT CURRENT_TIMESTAMP,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB AUTO_INCREMENT=4 DEFAULT CHARSET=utf8mb3;
INSERT INTO delayd_migrations VALUES ('1', '0', '1', '2026-12-29 15:54:48');
INSERT INTO delayd_migrations VALUES ('2', '1', '1', '2026-12-29 15:54:48');
INSERT INTO delayd_migrations VALUES ('3', '2', '1', '2026-12-29 15:54:48');
CREATE TABLE `delayd_operations` (
  `queue_num` int NOT NULL,
  `id` varbinary(128) NOT NULL,
  `request` blob NOT NULL,
  `actor` varbinary(255) NOT NULL,
  `matched` bigint NOT NULL,
  `changed` bigint NOT NULL DEFAULT '0',
  `after_id` varbinary(128) NOT NULL DEFAULT '',
  `token` bigint NOT NULL DEFAULT '0',
  `lease_until` bigint NOT NULL DEFAULT '0',
  `stopped` tinyint NOT NULL DEFAULT '0',
  `created_at` bigint NOT NULL,
  `finished_at` bigint NOT NULL DEFAULT '0',
  `claimed_until` bigint NOT NULL DEFAULT '0',
  `locked` blob,
  `max_matched` bigint DEFAULT NULL,
  `reversible` tinyint NOT NULL DEFAULT '0',
  `undone_by` varbinary(128) DEFAULT NULL,
  PRIMARY KEY (`queue_num`,`id`),
  KEY `delayd_operations_finished` (`finished_at`)
) /*!50100 TABLESPACE `innodb_system` */ ENGINE=InnoDB DEFAULT CHARSET=utf8mb3;
INSERT INTO delayd_operations VALUES ('0', 'bait', '{}', '', '1798559688877', '0', '', '0', '0', '0', '4611686018427387904', '0', '0', NULL, NULL, '0', NULL);
INSERT INTO delayd_operations VALUES ('1', 'finished', '{"action":4,"filter":{"id_prefix":"postponed"},"by_ms":3600000}', '', '1', '1', '', '6715288213110668464', '4611686018427387904', '0', '1798559689627', '1798559689637', '1798559689640', '{"walked":true}', NULL, '1', NULL);
INSERT INTO delayd_operations VALUES ('2', 'unfinished', '{"action":2,"filter":{"id_prefix":"to-"}}', '', '1', '0', '', '0', '4611686018427387904', '0', '1798559692125', '0', '0', NULL, NULL, '1', NULL);
INSERT INTO delayd_operations VALUES ('5', 'undo-undone', '{"action":5,"filter":{"id_prefix":"undone"},"undoes":{"id":"undone","at":1798559689829}}', '', '1', '1', '', '4732512671498061893', '4611686018427387904', '0', '1798559691923', '1798559691931', '1798559691933', '{"walked":true}', NULL, '0', NULL);
INSERT INTO delayd_operations VALUES ('5', 'undoable', '{"action":2,"filter":{"id_prefix":"undoable"}}', '', '1', '1', '', '1309963819574080610', '4611686018427387904', '0', '1798559689792', '1798559689808', '1798559689810', '{"walked":true}', '1', '1', NULL);
INSERT INTO delayd_operations VALUES ('5', 'undone', '{"action":2,"filter":{"id_prefix":"undone"}}', '', '1', '1', '', '1649582025236444023', '4611686018427387904', '0', '1798559689829', '1798559689850', '1798559689852', '{"walked":true}', '1', '1', 'undo-undone');
CREATE TABLE `delayd_outboxes` (
  `name` varbinary(1024) NOT NULL,
  `queue_prefix` varbinary(64) NOT NULL,
  `seen_at` bigint NOT NULL,
  `read_at` bigint NOT NULL,
  `relayed_until` bigint NOT NULL,
  PRIMARY KEY (`name`,`queue_prefix`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb3 ROW_FORMAT=DYNAMIC;
CREATE TABLE `delayd_queues` (
  `num` int NOT NULL AUTO_INCREMENT,
  `name` varbinary(64) DEFAULT NULL,
  `settings` mediumblob NOT NULL,
  `version` bigint NOT NULL,
  `paused` tinyint NOT NULL DEFAULT '0',
  `created_at` bigint NOT NULL,
  `updated_at` bigint NOT NULL,
  `rate_free_us` bigint NOT NULL DEFAULT '0',
  `hold_since` bigint NOT NULL DEFAULT '0',
  `hold_seen_at` bigint NOT NULL DEFAULT '0',
  `hold_reason` varbinary(512) NOT NULL DEFAULT '',
  `dead_told_at` bigint NOT NULL DEFAULT '0',
  `closing_until` bigint NOT NULL DEFAULT '0',
  `worker_asked_at` bigint NOT NULL DEFAULT '0',
  `used_at` bigint NOT NULL DEFAULT '0',
  PRIMARY KEY (`num`),
  UNIQUE KEY `name` (`name`),
  KEY `delayd_queues_used` (`used_at`),
  KEY `delayd_queues_updated` (`updated_at`)
) /*!50100 TABLESPACE `innodb_system` */ ENGINE=InnoDB AUTO_INCREMENT=8 DEFAULT CHARSET=utf8mb3;
INSERT INTO delayd_queues VALUES ('1', 'orders', '{"http":{"url":"http://127.0.0.1:38649","headers":{"Authorization":"Bearer fixture"},"success_when":{"field":"code","equals":0}},"signing_secrets":["whsec_Zm9yIGEgZml4dHVyZSwgYW5kIG5vIHNlY3JldA=="],"timeout_ns":8000000000,"retry":{"max_attempts":7,"min_backoff_ns":3600000000000,"max_backoff_ns":7200000000000},"max_concurrency":9,"max_rate":500.5,"retention_ns":315619200000000000,"disable_hold":true}', '1', '0', '1798559688894', '1798559688894', '1798559691972998', '0', '0', '', '0', '0', '0', '0');
INSERT INTO delayd_queues VALUES ('2', 'paused', '{"grpc":{"address":"127.0.0.1:1","tls":true},"timeout_ns":10000000000,"retry":{"max_attempts":100,"min_backoff_ns":1000000000,"max_backoff_ns":300000000000},"max_concurrency":64,"retention_ns":604800000000000}', '1', '1', '1798559688904', '1798559688920', '0', '0', '0', '', '0', '0', '0', '0');
INSERT INTO delayd_queues VALUES ('3', 'broker', '{"amqp":{"url":"amqp://user:password@127.0.0.1:1/shop","exchange":"orders","routing_key":"timeout"},"timeout_ns":10000000000,"retry":{"max_attempts":100,"min_backoff_ns":1000000000,"max_backoff_ns":300000000000},"max_concurrency":64,"retention_ns":604800000000000}', '1', '0', '1798559688909', '1798559688909', '0', '0', '0', '', '0', '0', '0', '0');
INSERT INTO delayd_queues VALUES ('4', NULL, '{}', '1', '0', '1798559688914', '1798559689443', '0', '0', '0', '', '0', '1798559698937', '0', '0');
INSERT INTO delayd_queues VALUES ('5', 'workers', '{"pull":{},"timeout_ns":12000000000,"retry":{"max_attempts":3,"min_backoff_ns":1000000000,"max_backoff_ns":300000000000,"schedule_ns":[1000000000,60000000000]},"max_concurrency":64,"retention_ns":315619200000000000}', '1', '0', '1798559689656', '1798559689656', '0', '0', '0', '', '0', '0', '0', '0');
INSERT INTO delayd_queues VALUES ('6', 'recurring', '{"pull":{},"timeout_ns":10000000000,"retry":{"max_attempts":100,"min_backoff_ns":1000000000,"max_backoff_ns":300000000000},"max_concurrency":64,"retention_ns":604800000000000}', '1', '0', '1798559689669', '1798559689669', '0', '0', '0', '', '0', '0', '0', '0');
INSERT INTO delayd_queues VALUES ('7', 'exact', '{"grpc":{"address":"127.0.0.1:1"},"timeout_ns":10000000000,"retry":{"max_attempts":100,"min_backoff_ns":1000000000,"max_backoff_ns":300000000000},"max_concurrency":64,"retention_ns":604800000000000,"expire_after_ns":3600000000000,"exact":true}', '1', '0', '1798559689677', '1798559689677', '0', '0', '0', '', '0', '0', '0', '0');
CREATE TABLE `delayd_schedules` (
  `queue_num` int NOT NULL,
  `name` varbinary(64) NOT NULL,
  `rule` blob NOT NULL,
  `state` tinyint NOT NULL,
  `next_at` bigint NOT NULL,
  `made_at` bigint NOT NULL,
  `wake_at` bigint NOT NULL,
  `withdraw_after` bigint NOT NULL,
  `token` bigint NOT NULL,
  `lease_until` bigint NOT NULL DEFAULT '0',
  `created_at` bigint NOT NULL,
  `updated_at` bigint NOT NULL,
  `payload` mediumblob,
  PRIMARY KEY (`queue_num`,`name`),
  KEY `delayd_schedules_wake` (`wake_at`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb3 ROW_FORMAT=DYNAMIC;
INSERT INTO delayd_schedules VALUES ('6', 'nightly', '{"cron":"30 2 * * *","time_zone":"Europe/Berlin","catch_up_all":true,"content_type":"application/json"}', '2', '9223372036854775807', '1798559689735', '9223372036854775807', '0', '2866837273725342087', '0', '1798559689715', '1798559689735', NULL);
INSERT INTO delayd_schedules VALUES ('6', 'often', '{"every_ns":5000000000,"content_type":"application/json"}', '1', '1798559710000', '1798559689697', '1798559695000', '0', '1322711117115267907', '0', '1798559689692', '1798559689692', '{"order": 9007199254740993, "note": "often"}');
CREATE TABLE `delayd_tasks` (
  `queue_num` int NOT NULL,
  `id` varbinary(128) NOT NULL,
  `state` tinyint NOT NULL,
  `wake_at` bigint NOT NULL,
  `token` bigint NOT NULL,
  `attempts` int NOT NULL DEFAULT '0',
  `failures` int NOT NULL DEFAULT '0',
  `started_at` bigint NOT NULL DEFAULT '0',
  `lease_until` bigint NOT NULL DEFAULT '0',
  `due_at` bigint NOT NULL,
  `created_at` bigint NOT NULL,
  `task_key` varbinary(32) NOT NULL,
  `content_type` varbinary(128) DEFAULT NULL,
  `traceparent` varbinary(55) DEFAULT NULL,
  `last_error` varbinary(512) DEFAULT NULL,
  `history` mediumblob,
  `payload` mediumblob,
  PRIMARY KEY (`queue_num`,`id`),
  KEY `delayd_tasks_wake` (`queue_num`,`state`,`wake_at`,`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb3 ROW_FORMAT=DYNAMIC;
INSERT INTO delayd_tasks VALUES ('0', 'probe', '5', '0', '5', '0', '0', '0', '0', '0', '0', '', NULL, NULL, NULL, NULL, NULL);
INSERT INTO delayd_tasks VALUES ('1', 'cancelled', '5', '1798559689617', '8114866341721171835', '0', '0', '0', '0', '1798563289460', '1798559689460', '4QCUBOMDHY6KHZQAK6QTS6VEK6', NULL, NULL, NULL, '[{"t":3,"at":1798559689617,"old":1798563289460,"w":8114866341721171835}]                        ', '{"order": 9007199254740993, "note": "cancelled"}');
INSERT INTO delayd_tasks VALUES ('1', 'dead', '6', '1798559689598', '4177629478881914931', '2', '0', '0', '0', '1798559689554', '1798559689554', 'IO2HVHXUXTQGCQVMOMAZU4OWOF', NULL, NULL, 'success_when: "code" is 1, not 0', '[{"t":1,"at":1798559689557,"n":1,"r":4,"s":200,"body":"{\\"code\\": 1}","err":"success_when: \\"code\\" is 1, not 0"},{"t":4,"at":1798559689583,"new":1798559689583,"w":1098640210382038869},{"t":1,"at":1798559689589,"n":2,"r":4,"s":200,"body":"{\\"code\\": 1}","err":"success_when: \\"code\\" is 1, not 0","why":"code #"}]', '{"order": 9007199254740993, "note": "dead"}');
INSERT INTO delayd_tasks VALUES ('1', 'marker', '5', '1798559689620', '3761995349288269847', '0', '0', '0', '0', '0', '1798559689620', 'YAIKPDOQNEMMDYBTVFL6D6CND7', NULL, NULL, NULL, '[{"t":3,"at":1798559689620,"w":7706222378880418328}]                                            ', NULL);
INSERT INTO delayd_tasks VALUES ('1', 'postponed', '1', '1798566889458', '7350377131374191103', '0', '0', '0', '0', '1798566889458', '1798559689458', 'XV3LAUBCVMSA46TK3ASW2PRLFZ', NULL, NULL, NULL, '[{"t":2,"at":1798559689633,"old":1798563289458,"new":1798566889458,"was":{"s":1,"due":1798563289458,"at":1798563289458},"op":"finished","w":7350377131374191103}]', '{"order": 9007199254740993, "note": "postponed"}');
INSERT INTO delayd_tasks VALUES ('1', 'retrying', '3', '1798563835127', '1991055122691144788', '1', '1', '0', '0', '1798559689496', '1798559689496', 'YYKFN4P3YGHGMA7ROGCJUAZO6C', NULL, NULL, 'success_when: "code" is 1, not 0', '[{"t":1,"at":1798559689503,"new":1798563835127,"n":1,"r":2,"s":200,"body":"{\\"code\\": 1}","err":"success_when: \\"code\\" is 1, not 0"}]', '{"order": 9007199254740993, "note": "retrying"}');
INSERT INTO delayd_tasks VALUES ('1', 'running', '1', '1798559691968', '227285459778666374', '1', '0', '1798559691973', '1798559704973', '1798559691968', '1798559691968', 'DLNDR3UK5G5HZ5GQOQADCQUCRZ', NULL, NULL, NULL, '[]                                                                                              ', '{"order": 9007199254740993, "note": "running"}');
INSERT INTO delayd_tasks VALUES ('1', 'scheduled', '1', '1798566889612', '1998123134240772953', '0', '0', '0', '0', '1798566889612', '1798559689453', 'NGKH5PO73MQEY6Y66ZISWLKHUG', 'text/plain', '00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01', NULL, '[{"t":2,"at":1798559689612,"old":1798563289453,"new":1798566889612,"w":1998123134240772953}]    ', '{"order": 9007199254740993, "note": "scheduled"}');
INSERT INTO delayd_tasks VALUES ('1', 'snoozed', '3', '1798563289534', '7407430290133662905', '1', '0', '0', '0', '1798559689527', '1798559689527', 'WR2R64LTHPACHNP74KTGR5YTV4', NULL, NULL, NULL, '[{"t":1,"at":1798559689531,"new":1798563289534,"n":1,"r":3,"s":200,"body":"{\\"code\\": 1}"}]     ', '{"order": 9007199254740993, "note": "snoozed"}');
INSERT INTO delayd_tasks VALUES ('1', 'succeeded', '4', '1798559689479', '591752635475831098', '1', '0', '0', '0', '1798559689467', '1798559689467', 'C3NGTITKWXL4BTJBLQBLD5DDZT', NULL, NULL, NULL, '[{"t":1,"at":1798559689472,"n":1,"ms":3,"r":1,"s":200,"body":"{\\"code\\": 0}"}]                  ', '{"order": 9007199254740993, "note": "succeeded"}');
INSERT INTO delayd_tasks VALUES ('2', 'overdue', '1', '1798559689461', '7761975554414837665', '0', '0', '0', '0', '1798559689461', '1798559689461', 'DGNT2DPYWD44YAW45PEL7RS32X', NULL, NULL, NULL, '[]                                                                                              ', '{"order": 9007199254740993, "note": "overdue"}');
INSERT INTO delayd_tasks VALUES ('2', 'to-cancel', '1', '1798563289465', '2115318488493168547', '0', '0', '0', '0', '1798563289465', '1798559689465', 'JF7LJA77C37Q6V2PEB626ZELAO', NULL, NULL, NULL, '[]                                                                                              ', '{"order": 9007199254740993, "note": "to-cancel"}');
INSERT INTO delayd_tasks VALUES ('5', 'leased', '1', '1798559691948', '5044808961937779002', '1', '0', '1798559691964', '1798559703964', '1798559691948', '1798559691948', '3QU6WXJXQP3HRAVTHQLPVVEGND', NULL, NULL, NULL, '[]                                                                                              ', '{"order": 9007199254740993, "note": "leased"}');
INSERT INTO delayd_tasks VALUES ('5', 'moved', '1', '1798570489782', '4337675527179756339', '0', '0', '0', '0', '1798570489782', '1798559689762', '6SIVFOGBCDHUSWOC7RBWKIVYUH', NULL, NULL, NULL, '[{"t":2,"at":1798559689778,"old":1798563289762,"new":1798566889778,"req":"first","w":300202491368669723},{"t":2,"at":1798559689782,"old":1798566889778,"new":1798570489782,"req":"second","w":4337675527179756339}]', '{"order": 9007199254740993, "note": "moved"}');
INSERT INTO delayd_tasks VALUES ('5', 'replaced', '1', '1798563289773', '7427644574455326707', '0', '0', '0', '0', '1798563289773', '1798559689773', '6NGMJGS3736QMRFF5TEMXDUR5E', NULL, NULL, NULL, '[{"t":6,"at":1798559689773,"old":1798563289755,"new":1798563289773,"out":1,"req":"reopen","w":7427644574455326707}]', '"second"');
INSERT INTO delayd_tasks VALUES ('5', 'undoable', '5', '1798559689804', '860510834870020084', '0', '0', '0', '0', '1798563289767', '1798559689767', 'GZBTVVJ7PFSOVPI2P7ZOHLEAJT', NULL, NULL, NULL, '[{"t":3,"at":1798559689804,"old":1798563289767,"was":{"s":1,"due":1798563289767,"at":1798563289767},"op":"undoable","w":860510834870020084}]', '{"order": 9007199254740993, "note": "undoable"}');
INSERT INTO delayd_tasks VALUES ('5', 'undone', '1', '1798563289769', '5830964210006085093', '0', '0', '0', '0', '1798563289769', '1798559689769', 'UH2RJ3W5Y2N6L76RGZQGM6ZG66', NULL, NULL, NULL, '[{"t":3,"at":1798559689847,"old":1798563289769,"was":{"s":1,"due":1798563289769,"at":1798563289769},"op":"undone","w":4975923817450970752},{"t":7,"at":1798559691930,"new":1798563289769,"op":"undo-undone","w":5830964210006085093}]', '{"order": 9007199254740993, "note": "undone"}');
INSERT INTO delayd_tasks VALUES ('6', 'nightly:20261230T013000Z', '5', '1798559689741', '8627418361237212725', '0', '0', '0', '0', '1798594200000', '1798559689722', 'U2DEYFSI5XD76LHQLTAIVH7G6V', NULL, NULL, NULL, '[{"t":5,"w":6671037849910860554},{"t":3,"at":1798559689741,"old":1798594200000,"vac":true,"by":"schedule","w":8627418361237212725}]', NULL);
INSERT INTO delayd_tasks VALUES ('6', 'often:20261229T155450Z', '1', '1798559690000', '6971335950550324535', '0', '0', '0', '0', '1798559690000', '1798559689703', 'ZCQVX63ZIUJILAJEXAZ5DCHWOW', NULL, NULL, NULL, '[{"t":5,"w":6971335950550324535}]                                                                                ', '{"order": 9007199254740993, "note": "often"}');
INSERT INTO delayd_tasks VALUES ('6', 'often:20261229T155455Z', '1', '1798559695000', '6971335950550324535', '0', '0', '0', '0', '1798559695000', '1798559689703', '4J6P5I4MCMZ4PP6MSABUWL6ACU', NULL, NULL, NULL, '[{"t":5,"w":6971335950550324535}]                                                                                ', '{"order": 9007199254740993, "note": "often"}');
INSERT INTO delayd_tasks VALUES ('6', 'often:20261229T155500Z', '1', '1798559700000', '6971335950550324535', '0', '0', '0', '0', '1798559700000', '1798559689703', 'IATCUKVMYTKIQYWONE62PIAJNX', NULL, NULL, NULL, '[{"t":5,"w":6971335950550324535}]                                                                                ', '{"order": 9007199254740993, "note": "often"}');
INSERT INTO delayd_tasks VALUES ('6', 'often:20261229T155505Z', '1', '1798559705000', '6971335950550324535', '0', '0', '0', '0', '1798559705000', '1798559689703', 'WLPQWEFMOAVVK2B77Q2TQEJNIJ', NULL, NULL, NULL, '[{"t":5,"w":6971335950550324535}]                                                                                ', '{"order": 9007199254740993, "note": "often"}');
