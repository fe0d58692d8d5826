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
) ENGINE=InnoDB AUTO_INCREMENT=20 DEFAULT CHARSET=utf8mb3;
INSERT INTO delayd_audit VALUES ('1', '2915979094087404116', '1798711255902', '', 'PutQueue', 'orders', 'created; disable_hold: true; http.headers.Authorization: "****"; http.success_when.field: "code"; http.url: "http://127.0.0.1:36039"; max_concurrency: 9; max_rate: 500.5; retention: "3653d"; retry.max_attempts: 7; retry.max_backoff: "2h"; retry.min_backoff: "1h"; signing_secrets: ["whsec_****eecf6830"]; timeout: "8s"', '1');
INSERT INTO delayd_audit VALUES ('2', '5544948086109228074', '1798711255918', '', 'PutQueue', 'paused', 'created; grpc.address: "127.0.0.1:1"; grpc.tls: true; max_concurrency: 64; retention: "7d"; retry.max_attempts: 100; retry.max_backoff: "5m"; retry.min_backoff: "1s"; timeout: "10s"', '1');
INSERT INTO delayd_audit VALUES ('3', '66477544721442713', '1798711255931', '', 'PutQueue', 'broker', 'created; amqp.exchange: "orders"; amqp.routing_key: "timeout"; amqp.url: "amqp://user:****@127.0.0.1:1/shop"; max_concurrency: 64; retention: "7d"; retry.max_attempts: 100; retry.max_backoff: "5m"; retry.min_backoff: "1s"; timeout: "10s"', '1');
INSERT INTO delayd_audit VALUES ('4', '4646794518518077846', '1798711255939', '', 'PutQueue', 'deleted', 'created; http.url: "http://127.0.0.1:36039"; max_concurrency: 64; retention: "7d"; retry.max_attempts: 100; retry.max_backoff: "5m"; retry.min_backoff: "1s"; timeout: "10s"', '1');
INSERT INTO delayd_audit VALUES ('5', '4614250760714836462', '1798711255945', '', 'PauseQueue', 'paused', 'paused: unset -> true', '1');
INSERT INTO delayd_audit VALUES ('6', '6861961938946020515', '1798711255976', '', 'DeleteQueue', 'deleted', 'deleted; http.url: "http://127.0.0.1:36039"; max_concurrency: 64; retention: "7d"; retry.max_attempts: 100; retry.max_backoff: "5m"; retry.min_backoff: "1s"; timeout: "10s"', '1');
INSERT INTO delayd_audit VALUES ('7', '7260949388336973645', '1798711256668', '', 'BulkPostponeTasks', 'orders', 'operation finished matched 1; action: "POSTPONE"; by: "1h"; filter.id_prefix: "postponed"', '1');
INSERT INTO delayd_audit VALUES ('8', '6662941154142469643', '1798711256708', '', 'PutQueue', 'workers', 'created; max_concurrency: 64; pull: {}; retention: "3653d"; retry.max_attempts: 3; retry.max_backoff: "5m"; retry.min_backoff: "1s"; retry.schedule: ["1s","1m"]; timeout: "12s"', '1');
INSERT INTO delayd_audit VALUES ('9', '2359694757874202196', '1798711256714', '', 'PutQueue', 'recurring', 'created; max_concurrency: 64; pull: {}; retention: "7d"; retry.max_attempts: 100; retry.max_backoff: "5m"; retry.min_backoff: "1s"; timeout: "10s"', '1');
INSERT INTO delayd_audit VALUES ('10', '1114479805414221457', '1798711256719', '', 'PutQueue', 'exact', 'created; exact: true; expire_after: "1h"; grpc.address: "127.0.0.1:1"; max_concurrency: 64; retention: "7d"; retry.max_attempts: 100; retry.max_backoff: "5m"; retry.min_backoff: "1s"; timeout: "10s"', '1');
INSERT INTO delayd_audit VALUES ('11', '5696326597311465926', '1798711256730', '', 'PutSchedule', 'recurring', 'schedule "often"; created; catch_up: "LATEST"; content_type: "application/json"; every: "5s"; overlap: "ALLOW"; payload: 44 bytes (sha256 61e1f1b0)', '1');
INSERT INTO delayd_audit VALUES ('12', '4632079534947044763', '1798711256752', '', 'PutSchedule', 'recurring', 'schedule "nightly"; created; catch_up: "ALL"; content_type: "application/json"; cron: "30 2 * * *"; overlap: "ALLOW"; time_zone: "Europe/Berlin"', '1');
INSERT INTO delayd_audit VALUES ('13', '8696424670089781650', '1798711256784', '', 'PauseSchedule', 'recurring', 'schedule "nightly"; paused: unset -> true', '1');
INSERT INTO delayd_audit VALUES ('14', '6589841159836367988', '1798711256833', '', 'BulkCancelTasks', 'workers', 'operation undoable matched 1; action: "CANCEL"; filter.id_prefix: "undoable"; max_matched: 1', '1');
INSERT INTO delayd_audit VALUES ('15', '8804788142441044669', '1798711256870', '', 'BulkCancelTasks', 'workers', 'operation undone matched 1; action: "CANCEL"; filter.id_prefix: "undone"; max_matched: 1', '1');
INSERT INTO delayd_audit VALUES ('16', '1905359422732416622', '1798711256901', '', 'UndoOperation', 'workers', 'operation undo-undone matched 1; action: "UNDO"; filter.id_prefix: "undone"; undoes: "undone"', '1');
INSERT INTO delayd_audit VALUES ('17', '920471368790023590', '1798711256963', '', 'PutQueue', 'held', 'created; fair: true; http.url: "http://127.0.0.1:1/"; max_batch: 4; max_concurrency: 64; retention: "7d"; retry.max_attempts: 100; retry.max_backoff: "5m"; retry.min_backoff: "1s"; timeout: "10s"', '1');
INSERT INTO delayd_audit VALUES ('18', '9193177228504344658', '1798711257149', '', 'EraseTask', 'workers', 'id: "erased"', '1');
INSERT INTO delayd_audit VALUES ('19', '4690416891547438184', '1798711257176', '', 'PutSchedule', 'recurring', 'schedule "alone"; created; catch_up: "LATEST"; content_type: "application/json"; every: "1h"; overlap: "SKIP"', '1');
CREATE TABLE `delayd_clock_jumps` (
  `jumped_to` bigint NOT NULL,
  `jumped_by` bigint NOT NULL,
  PRIMARY KEY (`jumped_to`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb3;
INSERT INTO delayd_clock_jumps VALUES ('1798707657198', '3600000');
CREATE TABLE `delayd_deployment` (
  `singleton` tinyint NOT NULL,
  `name` varbinary(32) NOT NULL,
  PRIMARY KEY (`singleton`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb3;
INSERT INTO delayd_deployment VALUES ('1', '2eb4ff3a5438');
CREATE TABLE `delayd_migration_lock` (
  `lock_id` bigint NOT NULL,
  `locked` tinyint(1) NOT NULL DEFAULT '0',
  `locked_at` datetime(6) DEFAULT NULL,
  `locked_by` text,
  `lease_expires_at` datetime(6) DEFAULT NULL,
  `updated_at` datetime(6) DEFAULT NULL,
  PRIMARY KEY (`lock_id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb3;
INSERT INTO delayd_migration_lock VALUES ('4097083626', '0', NULL, NULL, NULL, '2026-12-31 10:00:55.852013');
CREATE TABLE `delayd_migrations` (
  `id` bigint unsigned NOT NULL AUTO_INCREMENT,
  `version_id` bigint NOT NULL,
  `is_applied` tinyint(1) NOT NULL,
  `tstamp` datetime DEFAULT CURRENT_TIMESTAMP,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB AUTO_INCREMENT=5 DEFAULT CHARSET=utf8mb3;
INSERT INTO delayd_migrations VALUES ('1', '0', '1', '2026-12-31 10:00:55');
INSERT INTO delayd_migrations VALUES ('2', '1', '1', '2026-12-31 10:00:55');
INSERT INTO delayd_migrations VALUES ('3', '2', '1', '2026-12-31 10:00:55');
INSERT INTO delayd_migrations VALUES ('4', '3', '1', '2026-12-31 10:00:55');
CREATE TABLE `delayd_operations` (
  `queue_num` int NOT NULL,
  `id` varbinary(128) NOT NULL,
  `request` blob NOT NULL,
  `actor` varbinary(255) NOT NULL,
  `matched` bigint NOT NULL,
  `changed` bigint NOT NULL DEFAULT '0',
  `after_id` varbinary(128) NOT NULL DEFAULT '',
  `token` bigint NOT NULL DEFAULT '0',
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
INSERT INTO delayd_operations VALUES ('1', 'finished', '{"action":4,"filter":{"id_prefix":"postponed"},"by_ms":3600000}', '', '1', '1', '', '3185775986358191102', '0', '1798711256674', '1798711256700', '1798711256705', '{"walked":true}', NULL, '1', NULL);
INSERT INTO delayd_operations VALUES ('2', 'unfinished', '{"action":2,"filter":{"id_prefix":"to-"}}', '', '1', '0', '', '0', '0', '1798711257444', '0', '0', NULL, NULL, '1', NULL);
INSERT INTO delayd_operations VALUES ('5', 'undo-undone', '{"action":5,"filter":{"id_prefix":"undone"},"undoes":{"id":"undone","at":1798711256873}}', '', '1', '1', '', '6474610231368775558', '0', '1798711256906', '1798711256913', '1798711256914', '{"walked":true}', NULL, '0', NULL);
INSERT INTO delayd_operations VALUES ('5', 'undoable', '{"action":2,"filter":{"id_prefix":"undoable"}}', '', '1', '1', '', '1091223741504456440', '0', '1798711256838', '1798711256848', '1798711256849', '{"walked":true}', '1', '1', NULL);
INSERT INTO delayd_operations VALUES ('5', 'undone', '{"action":2,"filter":{"id_prefix":"undone"}}', '', '1', '1', '', '5944925290924617135', '0', '1798711256873', '1798711256883', '1798711256884', '{"walked":true}', '1', '1', 'undo-undone');
CREATE TABLE `delayd_outboxes` (
  `name` varbinary(1024) NOT NULL,
  `queue_prefix` varbinary(64) NOT NULL,
  `seen_at` bigint NOT NULL,
  `read_at` bigint NOT NULL,
  `relayed_until` bigint NOT NULL,
  PRIMARY KEY (`name`,`queue_prefix`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb3 ROW_FORMAT=DYNAMIC;
INSERT INTO delayd_outboxes VALUES ('sqlite:/tmp/TestWriteFixturemysql2999614082/001/delayd.db', '', '1798711255902', '0', '0');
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
  `failing_since` bigint NOT NULL DEFAULT '0',
  `failing_error` blob,
  `failing_told` bigint NOT NULL DEFAULT '0',
  `line_spacing_us` bigint NOT NULL DEFAULT '0',
  `line_best_us` bigint NOT NULL DEFAULT '0',
  `line_seen_at` bigint NOT NULL DEFAULT '0',
  PRIMARY KEY (`num`),
  UNIQUE KEY `name` (`name`),
  KEY `delayd_queues_used` (`used_at`),
  KEY `delayd_queues_updated` (`updated_at`),
  KEY `delayd_queues_failing` (`failing_since`),
  KEY `delayd_queues_told` (`failing_told`),
  KEY `delayd_queues_holding` (`hold_since`)
) /*!50100 TABLESPACE `innodb_system` */ ENGINE=InnoDB AUTO_INCREMENT=9 DEFAULT CHARSET=utf8mb3;
INSERT INTO delayd_queues VALUES ('1', 'orders', '{"http":{"url":"http://127.0.0.1:36039","headers":{"Authorization":"Bearer fixture"},"success_when":{"field":"code","equals":0}},"signing_secrets":["whsec_Zm9yIGEgZml4dHVyZSwgYW5kIG5vIHNlY3JldA=="],"timeout_ns":8000000000,"retry":{"max_attempts":7,"min_backoff_ns":3600000000000,"max_backoff_ns":7200000000000},"max_concurrency":9,"max_rate":500.5,"retention_ns":315619200000000000,"disable_hold":true,"retry_defaults":{}}', '1', '0', '1798711255908', '1798711255908', '1798711257203998', '0', '0', '', '0', '0', '0', '0', '0', NULL, '0', '0', '0', '0');
INSERT INTO delayd_queues VALUES ('2', 'paused', '{"grpc":{"address":"127.0.0.1:1","tls":true},"timeout_ns":10000000000,"retry":{"max_attempts":100,"min_backoff_ns":1000000000,"max_backoff_ns":300000000000},"max_concurrency":64,"retention_ns":604800000000000,"retry_defaults":{"max_attempts":100,"min_backoff_ns":1000000000,"max_backoff_ns":300000000000}}', '1', '1', '1798711255924', '1798711255945', '0', '0', '0', '', '0', '0', '0', '0', '0', NULL, '0', '0', '0', '0');
INSERT INTO delayd_queues VALUES ('3', 'broker', '{"amqp":{"url":"amqp://user:password@127.0.0.1:1/shop","exchange":"orders","routing_key":"timeout"},"timeout_ns":10000000000,"retry":{"max_attempts":100,"min_backoff_ns":1000000000,"max_backoff_ns":300000000000},"max_concurrency":64,"retention_ns":604800000000000,"retry_defaults":{"max_attempts":100,"min_backoff_ns":1000000000,"max_backoff_ns":300000000000}}', '1', '0', '1798711255932', '1798711255932', '0', '0', '0', '', '0', '0', '0', '0', '0', NULL, '0', '0', '0', '0');
INSERT INTO delayd_queues VALUES ('4', NULL, '{}', '1', '0', '1798711255940', '1798711256485', '0', '0', '0', '', '0', '1798711265977', '0', '0', '0', NULL, '0', '0', '0', '0');
INSERT INTO delayd_queues VALUES ('5', 'workers', '{"pull":{},"timeout_ns":12000000000,"retry":{"max_attempts":3,"min_backoff_ns":1000000000,"max_backoff_ns":300000000000,"schedule_ns":[1000000000,60000000000]},"max_concurrency":64,"retention_ns":315619200000000000,"retry_defaults":{"max_attempts":3,"min_backoff_ns":1000000000,"max_backoff_ns":300000000000}}', '1', '0', '1798711256710', '1798711256710', '0', '0', '0', '', '0', '0', '0', '0', '0', NULL, '0', '0', '0', '0');
INSERT INTO delayd_queues VALUES ('6', 'recurring', '{"pull":{},"timeout_ns":10000000000,"retry":{"max_attempts":100,"min_backoff_ns":1000000000,"max_backoff_ns":300000000000},"max_concurrency":64,"retention_ns":604800000000000,"retry_defaults":{"max_attempts":100,"min_backoff_ns":1000000000,"max_backoff_ns":300000000000}}', '1', '0', '1798711256715', '1798711256715', '0', '0', '0', '', '0', '0', '0', '0', '0', NULL, '0', '0', '0', '0');
INSERT INTO delayd_queues VALUES ('7', 'exact', '{"grpc":{"address":"127.0.0.1:1"},"timeout_ns":10000000000,"retry":{"max_attempts":100,"min_backoff_ns":1000000000,"max_backoff_ns":300000000000},"max_concurrency":64,"retention_ns":604800000000000,"expire_after_ns":3600000000000,"exact":true,"retry_defaults":{"max_attempts":100,"min_backoff_ns":1000000000,"max_backoff_ns":300000000000}}', '1', '0', '1798711256720', '1798711256720', '0', '0', '0', '', '0', '0', '0', '0', '0', NULL, '0', '0', '0', '0');
INSERT INTO delayd_queues VALUES ('8', 'held', '{"http":{"url":"http://127.0.0.1:1/"},"timeout_ns":10000000000,"retry":{"max_attempts":100,"min_backoff_ns":1000000000,"max_backoff_ns":300000000000},"max_concurrency":64,"retention_ns":604800000000000,"fair":true,"max_batch":4,"retry_defaults":{"max_attempts":100,"min_backoff_ns":1000000000,"max_backoff_ns":300000000000}}', '1', '0', '1798711256964', '1798711256964', '0', '0', '0', '', '0', '0', '0', '0', '0', NULL, '0', '0', '0', '0');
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
  `version` bigint NOT NULL DEFAULT '1',
  `next_reading` bigint NOT NULL DEFAULT '0',
  `caught_up_at` bigint NOT NULL DEFAULT '0',
  PRIMARY KEY (`queue_num`,`name`),
  KEY `delayd_schedules_wake` (`wake_at`),
  KEY `delayd_schedules_made` (`made_at`)
) /*!50100 TABLESPACE `innodb_system` */ ENGINE=InnoDB DEFAULT CHARSET=utf8mb3 ROW_FORMAT=DYNAMIC;
INSERT INTO delayd_schedules VALUES ('6', 'alone', '{"every_ns":3600000000000,"skip_overlap":true,"content_type":"application/json"}', '1', '1798718400000', '1798711257187', '1798714790000', '0', '8902828268520790597', '0', '1798711257182', '1798711257182', NULL, '1', '0', '0');
INSERT INTO delayd_schedules VALUES ('6', 'nightly', '{"cron":"30 2 * * *","time_zone":"Europe/Berlin","catch_up_all":true,"content_type":"application/json"}', '2', '9223372036854775807', '1798711256793', '9223372036854775807', '0', '7376523073855779341', '0', '1798711256756', '1798711256793', NULL, '1', '0', '0');
INSERT INTO delayd_schedules VALUES ('6', 'often', '{"every_ns":5000000000,"content_type":"application/json"}', '1', '1798711280000', '1798711256735', '1798711265000', '0', '2453299770552102089', '0', '1798711256731', '1798711256731', '{"order": 9007199254740993, "note": "often"}', '1', '0', '0');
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
INSERT INTO delayd_tasks VALUES ('0', 'probe', '5', '0', '3', '0', '0', '0', '0', '0', '0', '', NULL, NULL, NULL, NULL, NULL);
INSERT INTO delayd_tasks VALUES ('1', 'cancelled', '5', '1798711256661', '7082795233306353078', '0', '0', '0', '0', '1798714856500', '1798711256500', 'UE6JDJ2GON7E3QGHYLFNC3BR27', NULL, NULL, NULL, '[{"t":3,"at":1798711256661,"old":1798714856500,"w":7082795233306353078}]                        ', '{"order": 9007199254740993, "note": "cancelled"}');
INSERT INTO delayd_tasks VALUES ('1', 'dead', '6', '1798711256641', '6599836216495563734', '2', '0', '0', '0', '1798711256594', '1798711256594', 'S66L6Z4F5YQPQSXMKSUVMEEHKZ', NULL, NULL, 'success_when: "code" is 1, not 0', '[{"t":1,"at":1798711256601,"n":1,"r":4,"s":200,"body":"{\\"code\\": 1}","err":"success_when: \\"code\\" is 1, not 0"},{"t":4,"at":1798711256625,"new":1798711256625,"w":6966739815550570661},{"t":1,"at":1798711256635,"n":2,"r":4,"s":200,"body":"{\\"code\\": 1}","err":"success_when: \\"code\\" is 1, not 0","why":"code 1"}]', '{"order": 9007199254740993, "note": "dead"}');
INSERT INTO delayd_tasks VALUES ('1', 'marker', '5', '1798711256664', '7306461470114753599', '0', '0', '0', '0', '0', '1798711256664', 'VCAZZGBI3SGO7LIXHAOPWKPPG3', NULL, NULL, NULL, '[{"t":3,"at":1798711256664,"w":340425692274801010}]                                             ', NULL);
INSERT INTO delayd_tasks VALUES ('1', 'postponed', '1', '1798718456498', '5555631337866272011', '0', '0', '0', '0', '1798718456498', '1798711256498', '4VFQPY53KRVAW3IVQ2HDGSV7V5', NULL, NULL, NULL, '[{"t":2,"at":1798711256690,"old":1798714856498,"new":1798718456498,"was":{"s":1,"due":1798714856498,"at":1798714856498},"op":"finished","w":5555631337866272011}]', '{"order": 9007199254740993, "note": "postponed"}');
INSERT INTO delayd_tasks VALUES ('1', 'retrying', '3', '1798715194440', '7515697825169576195', '1', '1', '0', '0', '1798711256534', '1798711256534', 'O3XVOQOXE6MRIDHGOQC2PLORXL', NULL, NULL, 'success_when: "code" is 1, not 0', '[{"t":1,"at":1798711256542,"new":1798715194440,"n":1,"r":2,"s":200,"body":"{\\"code\\": 1}","err":"success_when: \\"code\\" is 1, not 0"}]', '{"order": 9007199254740993, "note": "retrying"}');
INSERT INTO delayd_tasks VALUES ('1', 'running', '1', '1798711257201', '5288819568626722229', '1', '0', '1798711257205', '1798711270205', '1798711257201', '1798711257201', 'K4DKNKHG3K5X5HYODAPTWDCZRY', NULL, NULL, NULL, '[]                                                                                              ', '{"order": 9007199254740993, "note": "running"}');
INSERT INTO delayd_tasks VALUES ('1', 'scheduled', '1', '1798718456659', '8095020988439288320', '0', '0', '0', '0', '1798718456659', '1798711256490', 'RSHCWRMHSZXXOEX4RWWPJBPAPR', 'text/plain', '00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01', NULL, '[{"t":2,"at":1798711256659,"old":1798714856490,"new":1798718456659,"w":8095020988439288320}]    ', '{"order": 9007199254740993, "note": "scheduled"}');
INSERT INTO delayd_tasks VALUES ('1', 'snoozed', '3', '1798714856587', '6999032784679278447', '1', '0', '0', '0', '1798711256565', '1798711256565', 'FPF3URDHVBFUEV3W7GQPNO35QE', NULL, NULL, NULL, '[{"t":1,"at":1798711256576,"new":1798714856587,"n":1,"ms":3,"r":3,"s":200,"body":"{\\"code\\": 1}"}]', '{"order": 9007199254740993, "note": "snoozed"}');
INSERT INTO delayd_tasks VALUES ('1', 'succeeded', '4', '1798711256519', '6352404082550969436', '1', '0', '0', '0', '1798711256506', '1798711256506', 'LYKM3AWQKQHEQNKS2VYLSXOM75', NULL, NULL, NULL, '[{"t":1,"at":1798711256514,"n":1,"ms":1,"r":1,"s":200,"body":"{\\"code\\": 0}"}]                  ', '{"order": 9007199254740993, "note": "succeeded"}');
INSERT INTO delayd_tasks VALUES ('2', 'overdue', '1', '1798711256503', '1830415633292593059', '0', '0', '0', '0', '1798711256503', '1798711256503', 'NTIK4UDVEYWBSHJTJMEXGF6HX3', NULL, NULL, NULL, '[]                                                                                              ', '{"order": 9007199254740993, "note": "overdue"}');
INSERT INTO delayd_tasks VALUES ('2', 'to-cancel', '1', '1798714856505', '5848389376650607268', '0', '0', '0', '0', '1798714856505', '1798711256505', 'SR3YKSQ4PCAFUCDZQRDV4RNWUY', NULL, NULL, NULL, '[]                                                                                              ', '{"order": 9007199254740993, "note": "to-cancel"}');
INSERT INTO delayd_tasks VALUES ('5', 'erased', '5', '1798711257153', '7402753264756952745', '0', '0', '0', '0', '1798714857138', '1798711257138', 'QXYJJ3ZPE2N6WCQ6Z3OBU33BSS', NULL, NULL, NULL, '[{"t":3,"at":1798711257153,"old":1798714857138,"w":7402753264756952745},{"t":8,"at":1798711257153,"w":7402753264756952745}]', NULL);
INSERT INTO delayd_tasks VALUES ('5', 'leased', '1', '1798711256933', '5850927703163627893', '1', '0', '1798711256949', '1798711268949', '1798711256933', '1798711256933', 'DIGPAYCW33AEXL3NEALSWD7342', NULL, NULL, NULL, '[]                                                                                              ', '{"order": 9007199254740993, "note": "leased"}');
INSERT INTO delayd_tasks VALUES ('5', 'moved', '1', '1798722056831', '283665353459209480', '0', '0', '0', '0', '1798722056831', '1798711256817', 'TAKTF4WU4NEIRBRQYTBNBC6UMD', NULL, NULL, NULL, '[{"t":2,"at":1798711256829,"old":1798714856817,"new":1798718456829,"req":"first","w":2950016095626549624},{"t":2,"at":1798711256831,"old":1798718456829,"new":1798722056831,"req":"second","w":283665353459209480}]', '{"order": 9007199254740993, "note": "moved"}');
INSERT INTO delayd_tasks VALUES ('5', 'replaced', '1', '1798714856826', '6255913601162838287', '0', '0', '0', '0', '1798714856826', '1798711256826', 'QCQKUSTRVXXWF4VBPIUYNNAPDH', NULL, NULL, NULL, '[{"t":6,"at":1798711256826,"old":1798714856814,"new":1798714856826,"out":1,"req":"reopen","w":6255913601162838287}]', '"second"');
INSERT INTO delayd_tasks VALUES ('5', 'undoable', '5', '1798711256846', '2533796454504776362', '0', '0', '0', '0', '1798714856819', '1798711256819', 'SFV5WE27CIBCC2W2JSZMH7CJBE', NULL, NULL, NULL, '[{"t":3,"at":1798711256846,"old":1798714856819,"was":{"s":1,"due":1798714856819,"at":1798714856819},"op":"undoable","w":2533796454504776362}]', '{"order": 9007199254740993, "note": "undoable"}');
INSERT INTO delayd_tasks VALUES ('5', 'undone', '1', '1798714856821', '4422967819273590206', '0', '0', '0', '0', '1798714856821', '1798711256821', 'YLN2MOTIYYHDIGAJ4KP4L6MA7M', NULL, NULL, NULL, '[{"t":3,"at":1798711256880,"old":1798714856821,"was":{"s":1,"due":1798714856821,"at":1798714856821},"op":"undone","w":621607845727625362},{"t":7,"at":1798711256913,"new":1798714856821,"op":"undo-undone","w":4422967819273590206}]', '{"order": 9007199254740993, "note": "undone"}');
INSERT INTO delayd_tasks VALUES ('6', 'alone:20261231T110000Z', '1', '1798714800000', '7957236653740996866', '0', '0', '0', '0', '1798714800000', '1798711257194', '64RCXOTU5TPSTVSS3MZVBZG3XS', NULL, NULL, NULL, '[{"t":5,"w":7957236653740996866}]                                                                                ', NULL);
INSERT INTO delayd_tasks VALUES ('6', 'nightly:20270101T013000Z', '5', '1798711256798', '797170129975606752', '0', '0', '0', '0', '1798767000000', '1798711256772', 'IAW7JWSBD6CIG7VPI2A3NTLOTQ', NULL, NULL, NULL, '[{"t":5,"w":3546803672745608886},{"t":3,"at":1798711256798,"old":1798767000000,"vac":true,"by":"schedule","w":797170129975606752}]', NULL);
INSERT INTO delayd_tasks VALUES ('6', 'often:20261231T100100Z', '1', '1798711260000', '4697851353412522944', '0', '0', '0', '0', '1798711260000', '1798711256740', 'OWH2EMPT62KO4AYRDZD7C573YR', NULL, NULL, NULL, '[{"t":5,"w":4697851353412522944}]                                                                                ', '{"order": 9007199254740993, "note": "often"}');
INSERT INTO delayd_tasks VALUES ('6', 'often:20261231T100105Z', '1', '1798711265000', '4697851353412522944', '0', '0', '0', '0', '1798711265000', '1798711256740', 'GMVSA6M2CQIY3URAVO4KAX7GGH', NULL, NULL, NULL, '[{"t":5,"w":4697851353412522944}]                                                                                ', '{"order": 9007199254740993, "note": "often"}');
INSERT INTO delayd_tasks VALUES ('6', 'often:20261231T100110Z', '1', '1798711270000', '4697851353412522944', '0', '0', '0', '0', '1798711270000', '1798711256740', 'MHSPLHLXNHF4PXP42PWJBUD7HZ', NULL, NULL, NULL, '[{"t":5,"w":4697851353412522944}]                                                                                ', '{"order": 9007199254740993, "note": "often"}');
INSERT INTO delayd_tasks VALUES ('6', 'often:20261231T100115Z', '1', '1798711275000', '4697851353412522944', '0', '0', '0', '0', '1798711275000', '1798711256740', 'LIRUXJFZCC6NO3HEETRXKOQ5JV', NULL, NULL, NULL, '[{"t":5,"w":4697851353412522944}]                                                                                ', '{"order": 9007199254740993, "note": "often"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-0:order-0', '3', '1798711257986', '3657377278938124986', '1', '0', '0', '0', '1798711256969', '1798711256969', 'O6SUBMMBY6SKBOOF7ROHYUXHZN', NULL, NULL, 'dial tcp 127.0.0.1:1: connect: connection refused', '[{"t":1,"at":1798711256982,"new":1798711257986,"n":1,"r":5,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1}]', '{"order": 9007199254740993, "note": "merchant-0:order-0"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-0:order-12', '3', '1798711258035', '5965681076033356388', '1', '0', '0', '0', '1798711257025', '1798711257025', 'ZN2MUVNTFPGADORUDSRQDYARH3', NULL, NULL, 'dial tcp 127.0.0.1:1: connect: connection refused', '[{"t":1,"at":1798711257028,"new":1798711258035,"n":1,"r":5,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1}]', '{"order": 9007199254740993, "note": "merchant-0:order-12"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-0:order-15', '3', '1798711258221', '5965681076033356388', '1', '1', '0', '0', '1798711257040', '1798711257040', 'W3TERASSTYVGWR3CZFRVLDJQVM', NULL, NULL, 'dial tcp 127.0.0.1:1: connect: connection refused', '[{"t":1,"at":1798711257043,"new":1798711258221,"n":1,"r":2,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1}]', '{"order": 9007199254740993, "note": "merchant-0:order-15"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-0:order-18', '3', '1798711258233', '3709794203585137306', '1', '1', '0', '0', '1798711257056', '1798711257056', 'NFTAWIXRF5PEA3GWUEB2FGBYKQ', NULL, NULL, 'dial tcp 127.0.0.1:1: connect: connection refused', '[{"t":1,"at":1798711257059,"new":1798711258233,"n":1,"ms":1,"r":2,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1}]', '{"order": 9007199254740993, "note": "merchant-0:order-18"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-0:order-21', '3', '1798711258096', '8462244584257112417', '1', '1', '0', '0', '1798711257067', '1798711257067', '6464D2JPZTSVDTT5WYGNWQGGZJ', NULL, NULL, 'dial tcp 127.0.0.1:1: connect: connection refused', '[{"t":1,"at":1798711257071,"new":1798711258096,"n":1,"r":2,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1}]', '{"order": 9007199254740993, "note": "merchant-0:order-21"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-0:order-24', '1', '1798711257081', '2905789030161105776', '0', '0', '0', '0', '1798711257081', '1798711257081', 'VRL2DPOGRQKX6AZXV3QC63IVTX', NULL, NULL, NULL, '[]                                                                                              ', '{"order": 9007199254740993, "note": "merchant-0:order-24"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-0:order-27', '1', '1798711257100', '5207189998853192729', '0', '0', '0', '0', '1798711257100', '1798711257100', 'QA57AOIIENVZWJMUL26Z2WOH3U', NULL, NULL, NULL, '[]                                                                                              ', '{"order": 9007199254740993, "note": "merchant-0:order-27"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-0:order-3', '3', '1798711257990', '1034884734649304804', '1', '0', '0', '0', '1798711256980', '1798711256980', 'L4QO7HRDYXUUOTWX6RC5Q7L3OG', NULL, NULL, 'dial tcp 127.0.0.1:1: connect: connection refused', '[{"t":1,"at":1798711256986,"new":1798711257990,"n":1,"r":5,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1}]', '{"order": 9007199254740993, "note": "merchant-0:order-3"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-0:order-6', '3', '1798711258191', '5526068904662973799', '1', '1', '0', '0', '1798711256992', '1798711256992', '7NQZ2XGYPONLPTE5DRWUZGXA7O', NULL, NULL, 'dial tcp 127.0.0.1:1: connect: connection refused', '[{"t":1,"at":1798711257004,"new":1798711258191,"n":1,"r":2,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1}]', '{"order": 9007199254740993, "note": "merchant-0:order-6"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-0:order-9', '3', '1798711258033', '5526068904662973799', '1', '1', '0', '0', '1798711257014', '1798711257014', 'SF7ZOKMMAEAQOQW4UT3XGNG7UP', NULL, NULL, 'dial tcp 127.0.0.1:1: connect: connection refused', '[{"t":1,"at":1798711257018,"new":1798711258033,"n":1,"r":2,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1}]', '{"order": 9007199254740993, "note": "merchant-0:order-9"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-1:order-1', '3', '1798711257986', '3657377278938124986', '1', '0', '0', '0', '1798711256972', '1798711256972', 'K5K3GVC37LYWUPAAR4DUVR4NGN', NULL, NULL, 'dial tcp 127.0.0.1:1: connect: connection refused', '[{"t":1,"at":1798711256982,"new":1798711257986,"n":1,"r":5,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1}]', '{"order": 9007199254740993, "note": "merchant-1:order-1"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-1:order-10', '3', '1798711258183', '5526068904662973799', '1', '1', '0', '0', '1798711257018', '1798711257018', 'ANKZMDV7XTDORX6MKALREDTWXU', NULL, NULL, 'dial tcp 127.0.0.1:1: connect: connection refused', '[{"t":1,"at":1798711257022,"new":1798711258183,"n":1,"r":2,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1}]', '{"order": 9007199254740993, "note": "merchant-1:order-10"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-1:order-13', '3', '1798711258065', '5965681076033356388', '1', '1', '0', '0', '1798711257031', '1798711257031', 'AWKSBMZPKLES66KHQ6IDZ22EV7', NULL, NULL, 'dial tcp 127.0.0.1:1: connect: connection refused', '[{"t":1,"at":1798711257034,"new":1798711258065,"n":1,"r":2,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1}]', '{"order": 9007199254740993, "note": "merchant-1:order-13"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-1:order-16', '3', '1798711258061', '3709794203585137306', '1', '1', '0', '0', '1798711257046', '1798711257046', 'RGDZBX2JFOHRIPSFMAWSBINHFF', NULL, NULL, 'dial tcp 127.0.0.1:1: connect: connection refused', '[{"t":1,"at":1798711257048,"new":1798711258061,"n":1,"r":2,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1}]', '{"order": 9007199254740993, "note": "merchant-1:order-16"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-1:order-19', '3', '1798711258084', '3709794203585137306', '1', '1', '0', '0', '1798711257059', '1798711257059', 'MFTUE2NDBYACNDSFWMWQYJZWS3', NULL, NULL, 'dial tcp 127.0.0.1:1: connect: connection refused', '[{"t":1,"at":1798711257061,"new":1798711258084,"n":1,"r":2,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1}]', '{"order": 9007199254740993, "note": "merchant-1:order-19"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-1:order-22', '7', '1798711258081', '8462244584257112417', '1', '0', '0', '0', '1798711257074', '1798711257074', 'ZXM3TXBC2L5XULAXVU23VY7OJC', NULL, NULL, 'dial tcp 127.0.0.1:1: connect: connection refused', '[{"t":1,"at":1798711257075,"new":1798711258081,"n":1,"r":5,"err":"dial tcp 127.0.0.1:1: connect: connection refused"}]', '{"order": 9007199254740993, "note": "merchant-1:order-22"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-1:order-25', '1', '1798711257084', '7891777650117489978', '0', '0', '0', '0', '1798711257084', '1798711257084', 'P37XQNLE4ZHKU2G3L22MBWAKWH', NULL, NULL, NULL, '[]                                                                                              ', '{"order": 9007199254740993, "note": "merchant-1:order-25"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-1:order-28', '1', '1798711257104', '9166012447610879958', '0', '0', '0', '0', '1798711257104', '1798711257104', 'PPNGYVBKGP2S5Q4XRN34Q6T52W', NULL, NULL, NULL, '[]                                                                                              ', '{"order": 9007199254740993, "note": "merchant-1:order-28"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-1:order-4', '3', '1798711258102', '1034884734649304804', '1', '1', '0', '0', '1798711256985', '1798711256985', '6L7OG2IGWPJOOCS2SGO5AYU4VR', NULL, NULL, 'dial tcp 127.0.0.1:1: connect: connection refused', '[{"t":1,"at":1798711256991,"new":1798711258102,"n":1,"r":2,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1}]', '{"order": 9007199254740993, "note": "merchant-1:order-4"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-1:order-7', '3', '1798711258122', '5526068904662973799', '1', '1', '0', '0', '1798711257006', '1798711257006', 'CW5664ODGXQRTYU774LVMMRYYO', NULL, NULL, 'dial tcp 127.0.0.1:1: connect: connection refused', '[{"t":1,"at":1798711257010,"new":1798711258122,"n":1,"r":2,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1}]', '{"order": 9007199254740993, "note": "merchant-1:order-7"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-2:order-11', '3', '1798711258035', '5965681076033356388', '1', '0', '0', '0', '1798711257022', '1798711257022', 'SGDZQL2RHGDSNRBCUD7SPP54CM', NULL, NULL, 'dial tcp 127.0.0.1:1: connect: connection refused', '[{"t":1,"at":1798711257028,"new":1798711258035,"n":1,"r":5,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1}]', '{"order": 9007199254740993, "note": "merchant-2:order-11"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-2:order-14', '3', '1798711258115', '5965681076033356388', '1', '1', '0', '0', '1798711257037', '1798711257037', 'L7RO47KERTWBO7NA4SFDEZOFEZ', NULL, NULL, 'dial tcp 127.0.0.1:1: connect: connection refused', '[{"t":1,"at":1798711257039,"new":1798711258115,"n":1,"r":2,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1}]', '{"order": 9007199254740993, "note": "merchant-2:order-14"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-2:order-17', '3', '1798711258123', '3709794203585137306', '1', '1', '0', '0', '1798711257050', '1798711257050', '5TBBORXNGJHS462OKNHBYYSAGY', NULL, NULL, 'dial tcp 127.0.0.1:1: connect: connection refused', '[{"t":1,"at":1798711257053,"new":1798711258123,"n":1,"r":2,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1}]', '{"order": 9007199254740993, "note": "merchant-2:order-17"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-2:order-2', '3', '1798711257990', '1034884734649304804', '1', '0', '0', '0', '1798711256978', '1798711256978', 'LL7PDDTMYK2UVSEQPRT2GVHNQC', NULL, NULL, 'dial tcp 127.0.0.1:1: connect: connection refused', '[{"t":1,"at":1798711256986,"new":1798711257990,"n":1,"r":5,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1}]', '{"order": 9007199254740993, "note": "merchant-2:order-2"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-2:order-20', '3', '1798711258237', '8462244584257112417', '1', '1', '0', '0', '1798711257064', '1798711257064', 'LJZXXYX6GYQ3XX2RJJXGMQS2RP', NULL, NULL, 'dial tcp 127.0.0.1:1: connect: connection refused', '[{"t":1,"at":1798711257067,"new":1798711258237,"n":1,"r":2,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1}]', '{"order": 9007199254740993, "note": "merchant-2:order-20"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-2:order-23', '7', '1798711258099', '6898851758143493110', '1', '0', '0', '0', '1798711257077', '1798711257077', 'ROXRKVCF3JBVTHHYFBXUUSKZEL', NULL, NULL, 'dial tcp 127.0.0.1:1: connect: connection refused', '[{"t":1,"at":1798711257094,"new":1798711258099,"n":1,"r":5,"err":"dial tcp 127.0.0.1:1: connect: connection refused"}]', '{"order": 9007199254740993, "note": "merchant-2:order-23"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-2:order-26', '1', '1798711257091', '5311702628965131172', '0', '0', '0', '0', '1798711257091', '1798711257091', 'CUFAPVIUCMOOH4YXR5I72SFJ4U', NULL, NULL, NULL, '[]                                                                                              ', '{"order": 9007199254740993, "note": "merchant-2:order-26"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-2:order-29', '1', '1798711257123', '2637102327689183366', '0', '0', '0', '0', '1798711257123', '1798711257123', 'CM7AOHPZX3UE23Z7PPWZG3YKTE', NULL, NULL, NULL, '[]                                                                                              ', '{"order": 9007199254740993, "note": "merchant-2:order-29"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-2:order-5', '3', '1798711258171', '1034884734649304804', '1', '1', '0', '0', '1798711256990', '1798711256990', 'IDV6GZ7V5V4MO3HM5ZTRLSMGW3', NULL, NULL, 'dial tcp 127.0.0.1:1: connect: connection refused', '[{"t":1,"at":1798711256995,"new":1798711258171,"n":1,"r":2,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1}]', '{"order": 9007199254740993, "note": "merchant-2:order-5"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-2:order-8', '3', '1798711258201', '5526068904662973799', '1', '1', '0', '0', '1798711257011', '1798711257011', '2C24SE32OPB2J4BBGY5TRGW4JT', NULL, NULL, 'dial tcp 127.0.0.1:1: connect: connection refused', '[{"t":1,"at":1798711257013,"new":1798711258201,"n":1,"r":2,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1}]', '{"order": 9007199254740993, "note": "merchant-2:order-8"}');
