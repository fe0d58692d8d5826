CREATE TABLE `delayd_deployment` (
  `singleton` tinyint NOT NULL,
  `name` varbinary(32) NOT NULL,
  PRIMARY KEY (`singleton`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb3;
INSERT INTO delayd_deployment VALUES ('1', '2b12d1e9f4c4');
CREATE TABLE `delayd_migration_lock` (
  `lock_id` bigint NOT NULL,
  `locked` tinyint(1) NOT NULL DEFAULT '0',
  `locked_at` datetime(6) DEFAULT NULL,
  `locked_by` text,
  `lease_expires_at` datetime(6) DEFAULT NULL,
  `updated_at` datetime(6) DEFAULT NULL,
  PRIMARY KEY (`lock_id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb3;
INSERT INTO delayd_migration_lock VALUES ('4097083626', '0', NULL, NULL, NULL, '2026-12-25 17:47:18.383206');
CREATE TABLE `delayd_migrations` (
  `id` bigint unsigned NOT NULL AUTO_INCREMENT,
  `version_id` bigint NOT NULL,
  `is_applied` tinyint(1) NOT NULL,
  `tstamp` datetime DEFAULT CURRENT_TIMESTAMP,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB AUTO_INCREMENT=3 DEFAULT CHARSET=utf8mb3;
INSERT INTO delayd_migrations VALUES ('1', '0', '1', '2026-12-25 17:47:18');
INSERT INTO delayd_migrations VALUES ('2', '1', '1', '2026-12-25 17:47:18');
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
  PRIMARY KEY (`queue_num`,`id`),
  KEY `delayd_operations_finished` (`finished_at`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb3;
INSERT INTO delayd_operations VALUES ('1', 'finished', '{"action":4,"filter":{"id_prefix":"postponed"},"by_ms":3600000}', '', '1', '1', '', '8067962883481628191', '1798220848936', '0', '1798220838922', '1798220838936');
INSERT INTO delayd_operations VALUES ('2', 'unfinished', '{"action":2,"filter":{"id_prefix":"to-"}}', '', '1', '0', '', '0', '0', '0', '1798220839105', '0');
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
  PRIMARY KEY (`num`),
  UNIQUE KEY `name` (`name`)
) ENGINE=InnoDB AUTO_INCREMENT=5 DEFAULT CHARSET=utf8mb3;
INSERT INTO delayd_queues VALUES ('1', 'orders', '{"http":{"url":"http://127.0.0.1:42085","headers":{"Authorization":"Bearer fixture"},"success_when":{"field":"code","equals":0}},"signing_secrets":["whsec_Zm9yIGEgZml4dHVyZSwgYW5kIG5vIHNlY3JldA=="],"timeout_ns":8000000000,"retry":{"max_attempts":7,"min_backoff_ns":3600000000000,"max_backoff_ns":7200000000000},"max_concurrency":9,"max_rate":500.5,"retention_ns":315619200000000000,"disable_hold":true}', '1', '0', '1798220838418', '1798220838418', '1798220838952998', '0', '0', '', '0');
INSERT INTO delayd_queues VALUES ('2', 'paused', '{"grpc":{"address":"127.0.0.1:1","tls":true},"timeout_ns":10000000000,"retry":{"max_attempts":100,"min_backoff_ns":1000000000,"max_backoff_ns":300000000000},"max_concurrency":64,"retention_ns":604800000000000}', '1', '1', '1798220838468', '1798220838624', '0', '0', '0', '', '0');
INSERT INTO delayd_queues VALUES ('3', 'broker', '{"amqp":{"url":"amqp://user:password@127.0.0.1:1/shop","exchange":"orders","routing_key":"timeout"},"timeout_ns":10000000000,"retry":{"max_attempts":100,"min_backoff_ns":1000000000,"max_backoff_ns":300000000000},"max_concurrency":64,"retention_ns":604800000000000}', '1', '0', '1798220838525', '1798220838525', '0', '0', '0', '', '0');
INSERT INTO delayd_queues VALUES ('4', NULL, '{}', '1', '0', '1798220838575', '1798220838679', '0', '0', '0', '', '0');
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
INSERT INTO delayd_tasks VALUES ('1', 'cancelled', '5', '1798220838908', '4737921845389058205', '0', '0', '0', '0', '1798224438738', '1798220838738', '6OR3KFWXGNEOIFPCPFIIBPTZGV', NULL, NULL, NULL, '[{"t":3,"at":1798220838908,"old":1798224438738,"w":4737921845389058205}]', '{"order": 9007199254740993, "note": "cancelled"}');
INSERT INTO delayd_tasks VALUES ('1', 'dead', '6', '1798220838888', '3339839037766249142', '2', '0', '0', '0', '1798220838783', '1798220838783', 'VNO22D6HCYJW4TDXDUMHUSVUNW', NULL, NULL, 'success_when: "code" is 1, not 0', '[{"t":1,"at":1798220838786,"n":1,"ms":1,"r":4,"s":200,"body":"{\\"code\\": 1}","err":"success_when: \\"code\\" is 1, not 0"},{"t":4,"at":1798220838873,"new":1798220838873,"w":7933688162622654678},{"t":1,"at":1798220838878,"n":2,"ms":6,"r":4,"s":200,"body":"{\\"code\\": 1}","err":"success_when: \\"code\\" is 1, not 0"}]', '{"order": 9007199254740993, "note": "dead"}');
INSERT INTO delayd_tasks VALUES ('1', 'marker', '5', '1798220838913', '4302725344506293299', '0', '0', '0', '0', '0', '1798220838913', 'ZNQT5AAPVSM35AVCU3UQS7KPJZ', NULL, NULL, NULL, '[{"t":3,"at":1798220838913,"w":5269880988667967818}]', NULL);
INSERT INTO delayd_tasks VALUES ('1', 'postponed', '1', '1798228038734', '8238325354610942460', '0', '0', '0', '0', '1798228038734', '1798220838734', 'L6JSVTONLYMDDWYOLNV2MYYUUK', NULL, NULL, NULL, '[{"t":2,"at":1798220838934,"old":1798224438734,"new":1798228038734,"op":"finished","w":8238325354610942460}]', '{"order": 9007199254740993, "note": "postponed"}');
INSERT INTO delayd_tasks VALUES ('1', 'retrying', '3', '1798224778730', '2966705719625908032', '1', '1', '0', '0', '1798220838843', '1798220838843', 'BBYBPGM3PVKUD7PUZWNVCFAPDJ', NULL, NULL, 'success_when: "code" is 1, not 0', '[{"t":1,"at":1798220838846,"new":1798224778730,"n":1,"ms":1,"r":2,"s":200,"body":"{\\"code\\": 1}","err":"success_when: \\"code\\" is 1, not 0"}]', '{"order": 9007199254740993, "note": "retrying"}');
INSERT INTO delayd_tasks VALUES ('1', 'running', '1', '1798220838948', '1608120128245792208', '1', '0', '1798220838956', '1798220851956', '1798220838948', '1798220838948', 'BUJREG3UYWSHPBSEVA6BR4DCLB', NULL, NULL, NULL, NULL, '{"order": 9007199254740993, "note": "running"}');
INSERT INTO delayd_tasks VALUES ('1', 'scheduled', '1', '1798228038905', '8789900668314268581', '0', '0', '0', '0', '1798228038905', '1798220838729', 'FBPPI6IQRMQXMA6YQTFXSWI3B2', 'text/plain', '00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01', NULL, '[{"t":2,"at":1798220838905,"old":1798224438729,"new":1798228038905,"w":8789900668314268581}]', '{"order": 9007199254740993, "note": "scheduled"}');
INSERT INTO delayd_tasks VALUES ('1', 'snoozed', '3', '1798224438766', '7281336181365672654', '1', '0', '0', '0', '1798220838749', '1798220838749', 'HO5KEXMXZ7EJ773TEY2WTQ2HYK', NULL, NULL, NULL, '[{"t":1,"at":1798220838757,"new":1798224438766,"n":1,"ms":3,"r":3,"s":200,"body":"{\\"code\\": 1}"}]', '{"order": 9007199254740993, "note": "snoozed"}');
INSERT INTO delayd_tasks VALUES ('1', 'succeeded', '4', '1798220838822', '5218055097616047759', '1', '0', '0', '0', '1798220838812', '1798220838812', 'QIQHDRM6WGYRLJ3Y7MFOOA7I3I', NULL, NULL, NULL, '[{"t":1,"at":1798220838816,"n":1,"r":1,"s":200,"body":"{\\"code\\": 0}"}]', '{"order": 9007199254740993, "note": "succeeded"}');
INSERT INTO delayd_tasks VALUES ('2', 'overdue', '1', '1798220838742', '1189048827466663455', '0', '0', '0', '0', '1798220838742', '1798220838742', 'FPME6B5NEAPNKOUXI6YYHB5YH2', NULL, NULL, NULL, NULL, '{"order": 9007199254740993, "note": "overdue"}');
INSERT INTO delayd_tasks VALUES ('2', 'to-cancel', '1', '1798224438744', '7902145087240675601', '0', '0', '0', '0', '1798224438744', '1798220838744', 'TBGFWDVY437ZM3FQ7QALBHR74Y', NULL, NULL, NULL, NULL, '{"order": 9007199254740993, "note": "to-cancel"}');
