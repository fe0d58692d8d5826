# One node and its MySQL. Put MYSQL_PASSWORD and DELAYD_ADMIN_TOKEN in deploy/.env, then:
#   docker compose -f deploy/compose.yaml up --build
name: delayd

services:
  delayd:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    environment:
      DELAYD_STORE: mysql://delayd:${MYSQL_PASSWORD:?set it in deploy/.env}@mysql:3306/delayd
      DELAYD_ADMIN_TOKEN: ${DELAYD_ADMIN_TOKEN:?set it in deploy/.env}
    ports:
      - 127.0.0.1:7080:7080
      - 127.0.0.1:7070:7070
    depends_on:
      mysql:
        condition: service_healthy
    read_only: true
    tmpfs: [/tmp]
    restart: unless-stopped
    stop_grace_period: 60s # at least the longest timeout of your queues, and 15 s more

  mysql:
    image: mysql:8.4
    command: [--innodb-flush-log-at-trx-commit=1, --sync-binlog=1]
    environment:
      MYSQL_DATABASE: delayd
      MYSQL_USER: delayd
      MYSQL_PASSWORD: ${MYSQL_PASSWORD:?set it in deploy/.env}
      MYSQL_RANDOM_ROOT_PASSWORD: "yes"
    volumes:
      - mysql:/var/lib/mysql
    healthcheck:
      # Over TCP, since the temporary server of the first start answers on the socket.
      test: [CMD, mysqladmin, ping, --host=127.0.0.1]
      interval: 2s
      retries: 90
    restart: unless-stopped

volumes:
  mysql:
