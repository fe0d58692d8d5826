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
INSERT INTO delayd_audit VALUES ('1', '1597359089312017768', '1798707143805', '', 'PutQueue', 'orders', 'created; disable_hold: true; http.headers.Authorization: "****"; http.success_when.field: "code"; http.url: "http://127.0.0.1:42845"; max_concurrency: 9; max_rate: 500.5; retention: "3653d"; retry.max_attempts: 7; retry.max_backoff: "2h"; retry.min_backoff: "1h"; signing_secrets: ["whsec_****eecf6830"]; timeout: "8s"', '1');
INSERT INTO delayd_audit VALUES ('2', '8083834325704722912', '1798707143814', '', 'PutQueue', 'paused', 'created; grpc.address: "127.0.0.1:1"; grpc.tls: true; max_concurrency: 64; retention: "7d"; retry.max_attempts: 100; retry.max_backoff: "5m"; retry.min_backoff: "1s"; timeout: "10s"', '1');
INSERT INTO delayd_audit VALUES ('3', '3608690339888674501', '1798707143819', '', 'PutQueue', 'broker', 'created; amqp.exchange: "orders"; amqp.routing_key: "timeout"; amqp.url: "amqp://user:****@127.0.0.1:1/shop"; max_concurrency: 64; retention: "7d"; retry.max_attempts: 100; retry.max_backoff: "5m"; retry.min_backoff: "1s"; timeout: "10s"', '1');
INSERT INTO delayd_audit VALUES ('4', '1695354873004749930', '1798707143823', '', 'PutQueue', 'deleted', 'created; http.url: "http://127.0.0.1:42845"; max_concurrency: 64; retention: "7d"; retry.max_attempts: 100; retry.max_backoff: "5m"; retry.min_backoff: "1s"; timeout: "10s"', '1');
INSERT INTO delayd_audit VALUES ('5', '7760146035902828946', '1798707143828', '', 'PauseQueue', 'paused', 'paused: unset -> true', '1');
INSERT INTO delayd_audit VALUES ('6', '5299970292081247807', '1798707143834', '', 'DeleteQueue', 'deleted', 'deleted; http.url: "http://127.0.0.1:42845"; max_concurrency: 64; retention: "7d"; retry.max_attempts: 100; retry.max_backoff: "5m"; retry.min_backoff: "1s"; timeout: "10s"', '1');
INSERT INTO delayd_audit VALUES ('7', '1524147600498935431', '1798707144477', '', 'BulkPostponeTasks', 'orders', 'operation finished matched 1; action: "POSTPONE"; by: "1h"; filter.id_prefix: "postponed"', '1');
INSERT INTO delayd_audit VALUES ('8', '8107164973446357860', '1798707144506', '', 'PutQueue', 'workers', 'created; max_concurrency: 64; pull: {}; retention: "3653d"; retry.max_attempts: 3; retry.max_backoff: "5m"; retry.min_backoff: "1s"; retry.schedule: ["1s","1m"]; timeout: "12s"', '1');
INSERT INTO delayd_audit VALUES ('9', '236179156597529573', '1798707144509', '', 'PutQueue', 'recurring', 'created; max_concurrency: 64; pull: {}; retention: "7d"; retry.max_attempts: 100; retry.max_backoff: "5m"; retry.min_backoff: "1s"; timeout: "10s"', '1');
INSERT INTO delayd_audit VALUES ('10', '4243170782341466273', '1798707144512', '', 'PutQueue', 'exact', 'created; exact: true; expire_after: "1h"; grpc.address: "127.0.0.1:1"; max_concurrency: 64; retention: "7d"; retry.max_attempts: 100; retry.max_backoff: "5m"; retry.min_backoff: "1s"; timeout: "10s"', '1');
INSERT INTO delayd_audit VALUES ('11', '2393581819423051431', '1798707144518', '', 'PutSchedule', 'recurring', 'schedule "often"; created; catch_up: "LATEST"; content_type: "application/json"; every: "5s"; overlap: "ALLOW"; payload: 44 bytes (sha256 61e1f1b0)', '1');
INSERT INTO delayd_audit VALUES ('12', '874674605916309605', '1798707144527', '', 'PutSchedule', 'recurring', 'schedule "nightly"; created; catch_up: "ALL"; content_type: "application/json"; cron: "30 2 * * *"; overlap: "ALLOW"; time_zone: "Europe/Berlin"', '1');
INSERT INTO delayd_audit VALUES ('13', '5059166327514416940', '1798707144537', '', 'PauseSchedule', 'recurring', 'schedule "nightly"; paused: unset -> true', '1');
INSERT INTO delayd_audit VALUES ('14', '2020514935302072254', '1798707144554', '', 'BulkCancelTasks', 'workers', 'operation undoable matched 1; action: "CANCEL"; filter.id_prefix: "undoable"; max_matched: 1', '1');
INSERT INTO delayd_audit VALUES ('15', '1988703939984145274', '1798707144581', '', 'BulkCancelTasks', 'workers', 'operation undone matched 1; action: "CANCEL"; filter.id_prefix: "undone"; max_matched: 1', '1');
INSERT INTO delayd_audit VALUES ('16', '9216556968838513864', '1798707144608', '', 'UndoOperation', 'workers', 'operation undo-undone matched 1; action: "UNDO"; filter.id_prefix: "undone"; undoes: "undone"', '1');
INSERT INTO delayd_audit VALUES ('17', '1145881793919993987', '1798707144642', '', 'PutQueue', 'held', 'created; fair: true; http.url: "http://127.0.0.1:1/"; max_batch: 4; max_concurrency: 64; retention: "7d"; retry.max_attempts: 100; retry.max_backoff: "5m"; retry.min_backoff: "1s"; timeout: "10s"', '1');
INSERT INTO delayd_audit VALUES ('18', '6332696702570452615', '1798707145691', '', 'EraseTask', 'workers', 'id: "erased"', '1');
INSERT INTO delayd_audit VALUES ('19', '2232667592750267365', '1798707145694', '', 'PutSchedule', 'recurring', 'schedule "alone"; created; catch_up: "LATEST"; content_type: "application/json"; every: "1h"; overlap: "SKIP"', '1');
CREATE TABLE `delayd_clock_jumps` (
  `jumped_to` bigint NOT NULL,
  `jumped_by` bigint NOT NULL,
  PRIMARY KEY (`jumped_to`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb3;
INSERT INTO delayd_clock_jumps VALUES ('1798703545702', '3600000');
CREATE TABLE `delayd_deployment` (
  `singleton` tinyint NOT NULL,
  `name` varbinary(32) NOT NULL,
  PRIMARY KEY (`singleton`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb3;
INSERT INTO delayd_deployment VALUES ('1', '2f0bd28a2c34');
CREATE TABLE `delayd_migration_lock` (
  `lock_id` bigint NOT NULL,
  `locked` tinyint(1) NOT NULL DEFAULT '0',
  `locked_at` datetime(6) DEFAULT NULL,
  `locked_by` text,
  `lease_expires_at` datetime(6) DEFAULT NULL,
  `updated_at` datetime(6) DEFAULT NULL,
  PRIMARY KEY (`lock_id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb3;
INSERT INTO delayd_migration_lock VALUES ('4097083626', '0', NULL, NULL, NULL, '2026-12-31 08:52:23.780425');
CREATE TABLE `delayd_migrations` (
  `id` bigint unsigned NOT NULL AUTO_INCREMENT,
  `version_id` bigint NOT NULL,
  `is_applied` tinyint(1) NOT NULL,
  `tstamp` datetime DEFAULT CURRENT_TIMESTAMP,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB AUTO_INCREMENT=5 DEFAULT CHARSET=utf8mb3;
INSERT INTO delayd_migrations VALUES ('1', '0', '1', '2026-12-31 08:52:23');
INSERT INTO delayd_migrations VALUES ('2', '1', '1', '2026-12-31 08:52:23');
INSERT INTO delayd_migrations VALUES ('3', '2', '1', '2026-12-31 08:52:23');
INSERT INTO delayd_migrations VALUES ('4', '3', '1', '2026-12-31 08:52:23');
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
INSERT INTO delayd_operations VALUES ('1', 'finished', '{"action":4,"filter":{"id_prefix":"postponed"},"by_ms":3600000}', '', '1', '1', '', '6458451704920332255', '0', '1798707144480', '1798707144486', '1798707144487', '{"walked":true}', NULL, '1', NULL);
INSERT INTO delayd_operations VALUES ('2', 'unfinished', '{"action":2,"filter":{"id_prefix":"to-"}}', '', '1', '0', '', '0', '0', '1798707145841', '0', '0', NULL, NULL, '1', NULL);
INSERT INTO delayd_operations VALUES ('5', 'undo-undone', '{"action":5,"filter":{"id_prefix":"undone"},"undoes":{"id":"undone","at":1798707144584}}', '', '1', '1', '', '5406476497188045000', '0', '1798707144611', '1798707144617', '1798707144617', '{"walked":true}', NULL, '0', NULL);
INSERT INTO delayd_operations VALUES ('5', 'undoable', '{"action":2,"filter":{"id_prefix":"undoable"}}', '', '1', '1', '', '3747041284763411063', '0', '1798707144556', '1798707144563', '1798707144563', '{"walked":true}', '1', '1', NULL);
INSERT INTO delayd_operations VALUES ('5', 'undone', '{"action":2,"filter":{"id_prefix":"undone"}}', '', '1', '1', '', '5422720857086124049', '0', '1798707144584', '1798707144592', '1798707144592', '{"walked":true}', '1', '1', 'undo-undone');
CREATE TABLE `delayd_outboxes` (
  `name` varbinary(1024) NOT NULL,
  `queue_prefix` varbinary(64) NOT NULL,
  `seen_at` bigint NOT NULL,
  `read_at` bigint NOT NULL,
  `relayed_until` bigint NOT NULL,
  PRIMARY KEY (`name`,`queue_prefix`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb3 ROW_FORMAT=DYNAMIC;
INSERT INTO delayd_outboxes VALUES ('sqlite:/tmp/TestWriteFixturemysql1069803607/001/delayd.db', '', '1798707143800', '0', '0');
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
  `line_seen_at` bigint NOT NULL DEFAULT '0',
  PRIMARY KEY (`num`),
  UNIQUE KEY `name` (`name`),
  KEY `delayd_queues_used` (`used_at`),
  KEY `delayd_queues_updated` (`updated_at`),
  KEY `delayd_queues_failing` (`failing_since`),
  KEY `delayd_queues_told` (`failing_told`),
  KEY `delayd_queues_holding` (`hold_since`)
) /*!50100 TABLESPACE `innodb_system` */ ENGINE=InnoDB AUTO_INCREMENT=9 DEFAULT CHARSET=utf8mb3;
INSERT INTO delayd_queues VALUES ('1', 'orders', '{"http":{"url":"http://127.0.0.1:42845","headers":{"Authorization":"Bearer fixture"},"success_when":{"field":"code","equals":0}},"signing_secrets":["whsec_Zm9yIGEgZml4dHVyZSwgYW5kIG5vIHNlY3JldA=="],"timeout_ns":8000000000,"retry":{"max_attempts":7,"min_backoff_ns":3600000000000,"max_backoff_ns":7200000000000},"max_concurrency":9,"max_rate":500.5,"retention_ns":315619200000000000,"disable_hold":true,"retry_defaults":{}}', '1', '0', '1798707143808', '1798707143808', '1798707145705998', '0', '0', '', '0', '0', '0', '0', '0', NULL, '0', '0', '0');
INSERT INTO delayd_queues VALUES ('2', 'paused', '{"grpc":{"address":"127.0.0.1:1","tls":true},"timeout_ns":10000000000,"retry":{"max_attempts":100,"min_backoff_ns":1000000000,"max_backoff_ns":300000000000},"max_concurrency":64,"retention_ns":604800000000000,"retry_defaults":{"max_attempts":100,"min_backoff_ns":1000000000,"max_backoff_ns":300000000000}}', '1', '1', '1798707143815', '1798707143828', '0', '0', '0', '', '0', '0', '0', '0', '0', NULL, '0', '0', '0');
INSERT INTO delayd_queues VALUES ('3', 'broker', '{"amqp":{"url":"amqp://user:password@127.0.0.1:1/shop","exchange":"orders","routing_key":"timeout"},"timeout_ns":10000000000,"retry":{"max_attempts":100,"min_backoff_ns":1000000000,"max_backoff_ns":300000000000},"max_concurrency":64,"retention_ns":604800000000000,"retry_defaults":{"max_attempts":100,"min_backoff_ns":1000000000,"max_backoff_ns":300000000000}}', '1', '0', '1798707143819', '1798707143819', '0', '0', '0', '', '0', '0', '0', '0', '0', NULL, '0', '0', '0');
INSERT INTO delayd_queues VALUES ('4', NULL, '{}', '1', '0', '1798707143824', '1798707144340', '0', '0', '0', '', '0', '1798707153836', '0', '0', '0', NULL, '0', '0', '0');
INSERT INTO delayd_queues VALUES ('5', 'workers', '{"pull":{},"timeout_ns":12000000000,"retry":{"max_attempts":3,"min_backoff_ns":1000000000,"max_backoff_ns":300000000000,"schedule_ns":[1000000000,60000000000]},"max_concurrency":64,"retention_ns":315619200000000000,"retry_defaults":{"max_attempts":3,"min_backoff_ns":1000000000,"max_backoff_ns":300000000000}}', '1', '0', '1798707144506', '1798707144506', '0', '0', '0', '', '0', '0', '0', '0', '0', NULL, '0', '0', '0');
INSERT INTO delayd_queues VALUES ('6', 'recurring', '{"pull":{},"timeout_ns":10000000000,"retry":{"max_attempts":100,"min_backoff_ns":1000000000,"max_backoff_ns":300000000000},"max_concurrency":64,"retention_ns":604800000000000,"retry_defaults":{"max_attempts":100,"min_backoff_ns":1000000000,"max_backoff_ns":300000000000}}', '1', '0', '1798707144509', '1798707144509', '0', '0', '0', '', '0', '0', '0', '0', '0', NULL, '0', '0', '0');
INSERT INTO delayd_queues VALUES ('7', 'exact', '{"grpc":{"address":"127.0.0.1:1"},"timeout_ns":10000000000,"retry":{"max_attempts":100,"min_backoff_ns":1000000000,"max_backoff_ns":300000000000},"max_concurrency":64,"retention_ns":604800000000000,"expire_after_ns":3600000000000,"exact":true,"retry_defaults":{"max_attempts":100,"min_backoff_ns":1000000000,"max_backoff_ns":300000000000}}', '1', '0', '1798707144513', '1798707144513', '0', '0', '0', '', '0', '0', '0', '0', '0', NULL, '0', '0', '0');
INSERT INTO delayd_queues VALUES ('8', 'held', '{"http":{"url":"http://127.0.0.1:1/"},"timeout_ns":10000000000,"retry":{"max_attempts":100,"min_backoff_ns":1000000000,"max_backoff_ns":300000000000},"max_concurrency":64,"retention_ns":604800000000000,"fair":true,"max_batch":4,"retry_defaults":{"max_attempts":100,"min_backoff_ns":1000000000,"max_backoff_ns":300000000000}}', '1', '0', '1798707144643', '1798707144643', '0', '0', '0', '', '0', '0', '0', '0', '0', NULL, '0', '0', '0');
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
INSERT INTO delayd_schedules VALUES ('6', 'alone', '{"every_ns":3600000000000,"skip_overlap":true,"content_type":"application/json"}', '1', '1798711200000', '1798707145696', '1798707590000', '0', '1710551306042607235', '0', '1798707145695', '1798707145695', NULL, '1', '0', '0');
INSERT INTO delayd_schedules VALUES ('6', 'nightly', '{"cron":"30 2 * * *","time_zone":"Europe/Berlin","catch_up_all":true,"content_type":"application/json"}', '2', '9223372036854775807', '1798707144539', '9223372036854775807', '0', '1867423409398706599', '0', '1798707144530', '1798707144539', NULL, '1', '0', '0');
INSERT INTO delayd_schedules VALUES ('6', 'often', '{"every_ns":5000000000,"content_type":"application/json"}', '1', '1798707165000', '1798707144520', '1798707150000', '0', '4383684239820868650', '0', '1798707144519', '1798707144519', '{"order": 9007199254740993, "note": "often"}', '1', '0', '0');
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
INSERT INTO delayd_tasks VALUES ('1', 'cancelled', '5', '1798707144474', '3016913800713577051', '0', '0', '0', '0', '1798710744348', '1798707144348', 'NJVDB3GJRVFT7XBWBGZTVYIQLH', NULL, NULL, NULL, '[{"t":3,"at":1798707144474,"old":1798710744348,"w":3016913800713577051}]                        ', '{"order": 9007199254740993, "note": "cancelled"}');
INSERT INTO delayd_tasks VALUES ('1', 'dead', '6', '1798707144453', '5684244603620327744', '2', '0', '0', '0', '1798707144424', '1798707144424', 'NHIZEDHRXXVSPSUBRYLGW7BNAT', NULL, NULL, 'success_when: "code" is 1, not 0', '[{"t":1,"at":1798707144425,"n":1,"r":4,"s":200,"body":"{\\"code\\": 1}","err":"success_when: \\"code\\" is 1, not 0"},{"t":4,"at":1798707144448,"new":1798707144448,"w":1394081479504288951},{"t":1,"at":1798707144449,"n":2,"r":4,"s":200,"body":"{\\"code\\": 1}","err":"success_when: \\"code\\" is 1, not 0","why":"code 1"}]', '{"order": 9007199254740993, "note": "dead"}');
INSERT INTO delayd_tasks VALUES ('1', 'marker', '5', '1798707144476', '1571909289233457097', '0', '0', '0', '0', '0', '1798707144476', 'AJNRFOWPRGO62OHPBWAFDHHFYF', NULL, NULL, NULL, '[{"t":3,"at":1798707144476,"w":2883754884345791266}]                                            ', NULL);
INSERT INTO delayd_tasks VALUES ('1', 'postponed', '1', '1798714344347', '1474161042459806567', '0', '0', '0', '0', '1798714344347', '1798707144347', 'HUGDAL2THBOEF7IYZZTXCRMFIE', NULL, NULL, NULL, '[{"t":2,"at":1798707144486,"old":1798710744347,"new":1798714344347,"was":{"s":1,"due":1798710744347,"at":1798710744347},"op":"finished","w":1474161042459806567}]', '{"order": 9007199254740993, "note": "postponed"}');
INSERT INTO delayd_tasks VALUES ('1', 'retrying', '3', '1798711199732', '2798941904247926611', '1', '1', '0', '0', '1798707144376', '1798707144376', 'B43QUEHWQI3WSGEHWDVMX5VOC7', NULL, NULL, 'success_when: "code" is 1, not 0', '[{"t":1,"at":1798707144377,"new":1798711199732,"n":1,"r":2,"s":200,"body":"{\\"code\\": 1}","err":"success_when: \\"code\\" is 1, not 0"}]', '{"order": 9007199254740993, "note": "retrying"}');
INSERT INTO delayd_tasks VALUES ('1', 'running', '1', '1798707145704', '5875992583998070342', '1', '0', '1798707145705', '1798707158705', '1798707145704', '1798707145704', 'LAT6MQRJE44ZZH2GIWCOH2SUFN', NULL, NULL, NULL, '[]                                                                                              ', '{"order": 9007199254740993, "note": "running"}');
INSERT INTO delayd_tasks VALUES ('1', 'scheduled', '1', '1798714344473', '2704040482795150198', '0', '0', '0', '0', '1798714344473', '1798707144344', 'IMSY7YHVBJ3SFMSFZHM6QM3CD3', 'text/plain', '00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01', NULL, '[{"t":2,"at":1798707144473,"old":1798710744344,"new":1798714344473,"w":2704040482795150198}]    ', '{"order": 9007199254740993, "note": "scheduled"}');
INSERT INTO delayd_tasks VALUES ('1', 'snoozed', '3', '1798710744405', '7902624797466842326', '1', '0', '0', '0', '1798707144400', '1798707144400', 'TUSZ5MRGORVECUNHOVD4XDTA7X', NULL, NULL, NULL, '[{"t":1,"at":1798707144402,"new":1798710744405,"n":1,"r":3,"s":200,"body":"{\\"code\\": 1}"}]     ', '{"order": 9007199254740993, "note": "snoozed"}');
INSERT INTO delayd_tasks VALUES ('1', 'succeeded', '4', '1798707144359', '2374386366988172156', '1', '0', '0', '0', '1798707144351', '1798707144351', 'VI33X553T4S2XSWPIPZQPCMJ3A', NULL, NULL, NULL, '[{"t":1,"at":1798707144355,"n":1,"ms":1,"r":1,"s":200,"body":"{\\"code\\": 0}"}]                  ', '{"order": 9007199254740993, "note": "succeeded"}');
INSERT INTO delayd_tasks VALUES ('2', 'overdue', '1', '1798707144349', '8930412549590750453', '0', '0', '0', '0', '1798707144349', '1798707144349', 'OPBUEO3X4YWIZL2VINBKR6C2WP', NULL, NULL, NULL, '[]                                                                                              ', '{"order": 9007199254740993, "note": "overdue"}');
INSERT INTO delayd_tasks VALUES ('2', 'to-cancel', '1', '1798710744350', '3400975656670512762', '0', '0', '0', '0', '1798710744350', '1798707144350', 'VP2GF43XNXS6J2ZQ3KPZEDHA4W', NULL, NULL, NULL, '[]                                                                                              ', '{"order": 9007199254740993, "note": "to-cancel"}');
INSERT INTO delayd_tasks VALUES ('5', 'erased', '5', '1798707145692', '9146418847500726542', '0', '0', '0', '0', '1798710745689', '1798707145689', 'BYPUTLFQ4ZC4X3NQFNFLJFAROR', NULL, NULL, NULL, '[{"t":3,"at":1798707145692,"old":1798710745689,"w":9146418847500726542},{"t":8,"at":1798707145692,"w":9146418847500726542}]', NULL);
INSERT INTO delayd_tasks VALUES ('5', 'leased', '1', '1798707144637', '1083724527813379796', '1', '0', '1798707144639', '1798707156639', '1798707144637', '1798707144637', 'PSOBWWQGXBTA4BU6MNZK7TCHDW', NULL, NULL, NULL, '[]                                                                                              ', '{"order": 9007199254740993, "note": "leased"}');
INSERT INTO delayd_tasks VALUES ('5', 'moved', '1', '1798717944553', '6442230665425355497', '0', '0', '0', '0', '1798717944553', '1798707144546', '2M2NXXNVJX4JKAYQXYCQQWZ7YW', NULL, NULL, NULL, '[{"t":2,"at":1798707144551,"old":1798710744546,"new":1798714344551,"req":"first","w":521975748093698390},{"t":2,"at":1798707144553,"old":1798714344551,"new":1798717944553,"req":"second","w":6442230665425355497}]', '{"order": 9007199254740993, "note": "moved"}');
INSERT INTO delayd_tasks VALUES ('5', 'replaced', '1', '1798710744550', '549040327018558653', '0', '0', '0', '0', '1798710744550', '1798707144550', '55FY5HFFJ3GB4HTHNV55QG6WEN', NULL, NULL, NULL, '[{"t":6,"at":1798707144550,"old":1798710744545,"new":1798710744550,"out":1,"req":"reopen","w":549040327018558653}]', '"second"');
INSERT INTO delayd_tasks VALUES ('5', 'undoable', '5', '1798707144561', '4132885294220631676', '0', '0', '0', '0', '1798710744547', '1798707144547', 'TIJCQKAAO3CWXL2GYGLAUNB6V6', NULL, NULL, NULL, '[{"t":3,"at":1798707144561,"old":1798710744547,"was":{"s":1,"due":1798710744547,"at":1798710744547},"op":"undoable","w":4132885294220631676}]', '{"order": 9007199254740993, "note": "undoable"}');
INSERT INTO delayd_tasks VALUES ('5', 'undone', '1', '1798710744549', '3354754956201024862', '0', '0', '0', '0', '1798710744549', '1798707144549', 'FGWN6PAFXAHORDDO5LJZJXGO5X', NULL, NULL, NULL, '[{"t":3,"at":1798707144589,"old":1798710744549,"was":{"s":1,"due":1798710744549,"at":1798710744549},"op":"undone","w":5142012036163522614},{"t":7,"at":1798707144616,"new":1798710744549,"op":"undo-undone","w":3354754956201024862}]', '{"order": 9007199254740993, "note": "undone"}');
INSERT INTO delayd_tasks VALUES ('6', 'alone:20261231T090000Z', '1', '1798707600000', '1939389903390993728', '0', '0', '0', '0', '1798707600000', '1798707145700', 'KDINWG4FHC3ELHSEAHEFOUNEHA', NULL, NULL, NULL, '[{"t":5,"w":1939389903390993728}]                                                                                ', NULL);
INSERT INTO delayd_tasks VALUES ('6', 'nightly:20270101T013000Z', '5', '1798707144542', '6575397409864532214', '0', '0', '0', '0', '1798767000000', '1798707144534', '5OLHXIQVA4PD3GZWVEU4GAMF3D', NULL, NULL, NULL, '[{"t":5,"w":813415265940163632},{"t":3,"at":1798707144542,"old":1798767000000,"vac":true,"by":"schedule","w":6575397409864532214}]', NULL);
INSERT INTO delayd_tasks VALUES ('6', 'often:20261231T085225Z', '1', '1798707145000', '2528715413660118862', '0', '0', '0', '0', '1798707145000', '1798707144523', 'XVMHBSWZAH2RVT27EVQZOH2HJW', NULL, NULL, NULL, '[{"t":5,"w":2528715413660118862}]                                                                                ', '{"order": 9007199254740993, "note": "often"}');
INSERT INTO delayd_tasks VALUES ('6', 'often:20261231T085230Z', '1', '1798707150000', '2528715413660118862', '0', '0', '0', '0', '1798707150000', '1798707144523', 'YSIJNHLTVQ65JFB2VLNDAE5OFK', NULL, NULL, NULL, '[{"t":5,"w":2528715413660118862}]                                                                                ', '{"order": 9007199254740993, "note": "often"}');
INSERT INTO delayd_tasks VALUES ('6', 'often:20261231T085235Z', '1', '1798707155000', '2528715413660118862', '0', '0', '0', '0', '1798707155000', '1798707144523', 'EUKE2O4F35ZDPHFCRUT2SUGXKN', NULL, NULL, NULL, '[{"t":5,"w":2528715413660118862}]                                                                                ', '{"order": 9007199254740993, "note": "often"}');
INSERT INTO delayd_tasks VALUES ('6', 'often:20261231T085240Z', '1', '1798707160000', '2528715413660118862', '0', '0', '0', '0', '1798707160000', '1798707144523', 'HNRYFTUJWPE6Y7MN5HDF64P24G', NULL, NULL, NULL, '[{"t":5,"w":2528715413660118862}]                                                                                ', '{"order": 9007199254740993, "note": "often"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-0:order-0', '3', '1798707146764', '8176097389535430886', '2', '1', '0', '0', '1798707144647', '1798707144647', 'SA7GZN56Q772UKDQGGUSIEL3FJ', NULL, NULL, 'dial tcp 127.0.0.1:1: connect: connection refused', '[{"t":1,"at":1798707144650,"new":1798707145654,"n":1,"r":5,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1},{"t":1,"at":1798707145654,"new":1798707146764,"n":2,"r":2,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1}]', '{"order": 9007199254740993, "note": "merchant-0:order-0"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-0:order-12', '3', '1798707146678', '3869272498811835267', '2', '1', '0', '0', '1798707144662', '1798707144662', 'HWT7IMXWSZB3SDZNJXJ5F7WNHR', NULL, NULL, 'dial tcp 127.0.0.1:1: connect: connection refused', '[{"t":1,"at":1798707144667,"new":1798707145671,"n":1,"r":5,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1},{"t":1,"at":1798707145673,"new":1798707146678,"n":2,"r":2,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1}]', '{"order": 9007199254740993, "note": "merchant-0:order-12"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-0:order-15', '7', '1798707146692', '182126411264532209', '2', '0', '0', '0', '1798707144666', '1798707144666', 'G5YJ564RKHPTHYZN74Q5K4WLY4', NULL, NULL, 'dial tcp 127.0.0.1:1: connect: connection refused', '[{"t":1,"at":1798707144671,"new":1798707145675,"n":1,"r":5,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1},{"t":1,"at":1798707145689,"new":1798707146692,"n":2,"r":5,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1}]', '{"order": 9007199254740993, "note": "merchant-0:order-15"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-0:order-18', '3', '1798707145678', '4912413713531889896', '1', '0', '0', '0', '1798707144670', '1798707144670', 'KKOSFXZXSMLERQMVAJB6JTBKGL', NULL, NULL, 'dial tcp 127.0.0.1:1: connect: connection refused', '[{"t":1,"at":1798707144675,"new":1798707145678,"n":1,"r":5,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1}]', '{"order": 9007199254740993, "note": "merchant-0:order-18"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-0:order-21', '3', '1798707145683', '4912413713531889896', '1', '0', '0', '0', '1798707144675', '1798707144675', 'KGEXL2Q5P7I4N2OFVE36FER27S', NULL, NULL, 'dial tcp 127.0.0.1:1: connect: connection refused', '[{"t":1,"at":1798707144679,"new":1798707145683,"n":1,"r":5,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1}]', '{"order": 9007199254740993, "note": "merchant-0:order-21"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-0:order-24', '3', '1798707145686', '4912413713531889896', '1', '0', '0', '0', '1798707144679', '1798707144679', 'ZFNWJNZAFT54VLR5WVEMN5A34L', NULL, NULL, 'dial tcp 127.0.0.1:1: connect: connection refused', '[{"t":1,"at":1798707144683,"new":1798707145686,"n":1,"r":5,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1}]', '{"order": 9007199254740993, "note": "merchant-0:order-24"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-0:order-27', '3', '1798707145686', '4912413713531889896', '1', '0', '0', '0', '1798707144682', '1798707144682', 'MUFKRSTIUQTBYRYOKH63OOTVM7', NULL, NULL, 'dial tcp 127.0.0.1:1: connect: connection refused', '[{"t":1,"at":1798707144683,"new":1798707145686,"n":1,"r":5,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1}]', '{"order": 9007199254740993, "note": "merchant-0:order-27"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-0:order-3', '3', '1798707146701', '3869272498811835267', '2', '1', '0', '0', '1798707144652', '1798707144652', 'MDIT7NM4SVVEYWX6S36HI2HICC', NULL, NULL, 'dial tcp 127.0.0.1:1: connect: connection refused', '[{"t":1,"at":1798707144654,"new":1798707145657,"n":1,"r":5,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1},{"t":1,"at":1798707145659,"new":1798707146701,"n":2,"r":2,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1}]', '{"order": 9007199254740993, "note": "merchant-0:order-3"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-0:order-6', '3', '1798707146680', '3869272498811835267', '2', '1', '0', '0', '1798707144656', '1798707144656', '3O6QADPNOQLELZMRIN6UCFXO2K', NULL, NULL, 'dial tcp 127.0.0.1:1: connect: connection refused', '[{"t":1,"at":1798707144658,"new":1798707145662,"n":1,"r":5,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1},{"t":1,"at":1798707145664,"new":1798707146680,"n":2,"r":2,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1}]', '{"order": 9007199254740993, "note": "merchant-0:order-6"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-0:order-9', '3', '1798707146747', '3869272498811835267', '2', '1', '0', '0', '1798707144658', '1798707144658', 'ZLCTIAIVNXXBX76X5WSWBYJXT7', NULL, NULL, 'dial tcp 127.0.0.1:1: connect: connection refused', '[{"t":1,"at":1798707144658,"new":1798707145662,"n":1,"r":5,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1},{"t":1,"at":1798707145664,"new":1798707146747,"n":2,"r":2,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1}]', '{"order": 9007199254740993, "note": "merchant-0:order-9"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-1:order-1', '3', '1798707146735', '3869272498811835267', '2', '1', '0', '0', '1798707144648', '1798707144648', 'KFM4WNTSBCOZRXHV7EMXU3GJUQ', NULL, NULL, 'dial tcp 127.0.0.1:1: connect: connection refused', '[{"t":1,"at":1798707144650,"new":1798707145654,"n":1,"r":5,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1},{"t":1,"at":1798707145654,"new":1798707146735,"n":2,"r":2,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1}]', '{"order": 9007199254740993, "note": "merchant-1:order-1"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-1:order-10', '3', '1798707146825', '3869272498811835267', '2', '1', '0', '0', '1798707144659', '1798707144659', 'BOFTNEY2VYSFOJSEWRW5DPLGAM', NULL, NULL, 'dial tcp 127.0.0.1:1: connect: connection refused', '[{"t":1,"at":1798707144662,"new":1798707145666,"n":1,"r":5,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1},{"t":1,"at":1798707145668,"new":1798707146825,"n":2,"r":2,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1}]', '{"order": 9007199254740993, "note": "merchant-1:order-10"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-1:order-13', '7', '1798707146677', '3869272498811835267', '2', '0', '0', '0', '1798707144663', '1798707144663', 'KXLR4TXXWQWSXVOQ6MQMUIYQI2', NULL, NULL, 'dial tcp 127.0.0.1:1: connect: connection refused', '[{"t":1,"at":1798707144667,"new":1798707145671,"n":1,"r":5,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1},{"t":1,"at":1798707145673,"new":1798707146677,"n":2,"r":5,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1}]', '{"order": 9007199254740993, "note": "merchant-1:order-13"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-1:order-16', '3', '1798707145675', '4912413713531889896', '1', '0', '0', '0', '1798707144667', '1798707144667', 'YHQVSYFD77GALSWIYNGSRHSFZY', NULL, NULL, 'dial tcp 127.0.0.1:1: connect: connection refused', '[{"t":1,"at":1798707144671,"new":1798707145675,"n":1,"r":5,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1}]', '{"order": 9007199254740993, "note": "merchant-1:order-16"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-1:order-19', '3', '1798707145678', '4912413713531889896', '1', '0', '0', '0', '1798707144671', '1798707144671', 'KBPYWA5AXKHUIW7KSROXU3GOGD', NULL, NULL, 'dial tcp 127.0.0.1:1: connect: connection refused', '[{"t":1,"at":1798707144675,"new":1798707145678,"n":1,"r":5,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1}]', '{"order": 9007199254740993, "note": "merchant-1:order-19"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-1:order-22', '3', '1798707145683', '4912413713531889896', '1', '0', '0', '0', '1798707144676', '1798707144676', 'MY2TR774J5FMNKSFTMGHFYHRB7', NULL, NULL, 'dial tcp 127.0.0.1:1: connect: connection refused', '[{"t":1,"at":1798707144679,"new":1798707145683,"n":1,"r":5,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1}]', '{"order": 9007199254740993, "note": "merchant-1:order-22"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-1:order-25', '3', '1798707145686', '4912413713531889896', '1', '0', '0', '0', '1798707144680', '1798707144680', 'TGOKB7GDQLHBRVTMN63RD77RBU', NULL, NULL, 'dial tcp 127.0.0.1:1: connect: connection refused', '[{"t":1,"at":1798707144683,"new":1798707145686,"n":1,"r":5,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1}]', '{"order": 9007199254740993, "note": "merchant-1:order-25"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-1:order-28', '3', '1798707145763', '4912413713531889896', '1', '1', '0', '0', '1798707144684', '1798707144684', 'TL2222YLZUCYZ67BMEAPH3YYMV', NULL, NULL, 'dial tcp 127.0.0.1:1: connect: connection refused', '[{"t":1,"at":1798707144687,"new":1798707145763,"n":1,"r":2,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1}]', '{"order": 9007199254740993, "note": "merchant-1:order-28"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-1:order-4', '3', '1798707146822', '3869272498811835267', '2', '1', '0', '0', '1798707144653', '1798707144653', 'SQBN4SZF7G5QOIIIRTJFPENALP', NULL, NULL, 'dial tcp 127.0.0.1:1: connect: connection refused', '[{"t":1,"at":1798707144658,"new":1798707145662,"n":1,"r":5,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1},{"t":1,"at":1798707145664,"new":1798707146822,"n":2,"r":2,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1}]', '{"order": 9007199254740993, "note": "merchant-1:order-4"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-1:order-7', '3', '1798707146772', '3869272498811835267', '2', '1', '0', '0', '1798707144656', '1798707144656', 'AJTRPRERWHVEOSB6EF4XUASLZL', NULL, NULL, 'dial tcp 127.0.0.1:1: connect: connection refused', '[{"t":1,"at":1798707144658,"new":1798707145662,"n":1,"r":5,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1},{"t":1,"at":1798707145664,"new":1798707146772,"n":2,"r":2,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1}]', '{"order": 9007199254740993, "note": "merchant-1:order-7"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-2:order-11', '3', '1798707146834', '3869272498811835267', '2', '1', '0', '0', '1798707144660', '1798707144660', 'CLTWORQWAAYURWHMQ7ZX77IVC5', NULL, NULL, 'dial tcp 127.0.0.1:1: connect: connection refused', '[{"t":1,"at":1798707144662,"new":1798707145666,"n":1,"r":5,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1},{"t":1,"at":1798707145668,"new":1798707146834,"n":2,"r":2,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1}]', '{"order": 9007199254740993, "note": "merchant-2:order-11"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-2:order-14', '7', '1798707146677', '3869272498811835267', '2', '0', '0', '0', '1798707144664', '1798707144664', 'MGRLQM44FVARWW45ZP477CF4FL', NULL, NULL, 'dial tcp 127.0.0.1:1: connect: connection refused', '[{"t":1,"at":1798707144667,"new":1798707145671,"n":1,"r":5,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1},{"t":1,"at":1798707145673,"new":1798707146677,"n":2,"r":5,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1}]', '{"order": 9007199254740993, "note": "merchant-2:order-14"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-2:order-17', '3', '1798707145675', '4912413713531889896', '1', '0', '0', '0', '1798707144669', '1798707144669', 'CVPSB5YSJXY5MIIUY2PPI7FRFC', NULL, NULL, 'dial tcp 127.0.0.1:1: connect: connection refused', '[{"t":1,"at":1798707144671,"new":1798707145675,"n":1,"r":5,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1}]', '{"order": 9007199254740993, "note": "merchant-2:order-17"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-2:order-2', '3', '1798707146847', '3869272498811835267', '2', '1', '0', '0', '1798707144650', '1798707144650', 'DB7BCGCIYTXBYXFTE4S4L6SUNL', NULL, NULL, 'dial tcp 127.0.0.1:1: connect: connection refused', '[{"t":1,"at":1798707144654,"new":1798707145657,"n":1,"r":5,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1},{"t":1,"at":1798707145659,"new":1798707146847,"n":2,"r":2,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1}]', '{"order": 9007199254740993, "note": "merchant-2:order-2"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-2:order-20', '3', '1798707145678', '4912413713531889896', '1', '0', '0', '0', '1798707144672', '1798707144672', 'QTDF7TCKR4MWXZPGBOQBRX3XME', NULL, NULL, 'dial tcp 127.0.0.1:1: connect: connection refused', '[{"t":1,"at":1798707144675,"new":1798707145678,"n":1,"r":5,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1}]', '{"order": 9007199254740993, "note": "merchant-2:order-20"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-2:order-23', '3', '1798707145683', '4912413713531889896', '1', '0', '0', '0', '1798707144677', '1798707144677', 'KGGNXPVE4U627S6AGBAENS4DUM', NULL, NULL, 'dial tcp 127.0.0.1:1: connect: connection refused', '[{"t":1,"at":1798707144679,"new":1798707145683,"n":1,"r":5,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1}]', '{"order": 9007199254740993, "note": "merchant-2:order-23"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-2:order-26', '3', '1798707145686', '4912413713531889896', '1', '0', '0', '0', '1798707144681', '1798707144681', 'HQ4TWFPUBPMIQIOTFRC235ZSHT', NULL, NULL, 'dial tcp 127.0.0.1:1: connect: connection refused', '[{"t":1,"at":1798707144683,"new":1798707145686,"n":1,"r":5,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1}]', '{"order": 9007199254740993, "note": "merchant-2:order-26"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-2:order-29', '3', '1798707145852', '4912413713531889896', '1', '1', '0', '0', '1798707144686', '1798707144686', 'HS77WUSE2TL7ME72PKG3XCD4Q3', NULL, NULL, 'dial tcp 127.0.0.1:1: connect: connection refused', '[{"t":1,"at":1798707144691,"new":1798707145852,"n":1,"r":2,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1}]', '{"order": 9007199254740993, "note": "merchant-2:order-29"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-2:order-5', '3', '1798707146847', '3869272498811835267', '2', '1', '0', '0', '1798707144654', '1798707144654', '4TMWZ3USHKDWJPQBRIET3EVRZS', NULL, NULL, 'dial tcp 127.0.0.1:1: connect: connection refused', '[{"t":1,"at":1798707144658,"new":1798707145662,"n":1,"r":5,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1},{"t":1,"at":1798707145664,"new":1798707146847,"n":2,"r":2,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1}]', '{"order": 9007199254740993, "note": "merchant-2:order-5"}');
INSERT INTO delayd_tasks VALUES ('8', 'merchant-2:order-8', '3', '1798707146731', '3869272498811835267', '2', '1', '0', '0', '1798707144657', '1798707144657', '2HCKLTGXN25SJO2OVGTEBRI54P', NULL, NULL, 'dial tcp 127.0.0.1:1: connect: connection refused', '[{"t":1,"at":1798707144658,"new":1798707145662,"n":1,"r":5,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1},{"t":1,"at":1798707145664,"new":1798707146731,"n":2,"r":2,"err":"dial tcp 127.0.0.1:1: connect: connection refused","max":1}]', '{"order": 9007199254740993, "note": "merchant-2:order-8"}');
