# Dendroflow on PostgreSQL and a Spark cluster. See docs/guide/service.md.
#   make .env && docker compose up --build --wait
name: dendroflow

x-logging: &logging
  driver: local
  options: {max-size: 10m, max-file: "2"}

x-image: &image
  logging: *logging
  image: dendroflow:local
  pull_policy: never
  init: true
  restart: unless-stopped
  volumes:
    - state:/var/lib/dendroflow
    - ${DATA_FOLDER:-./data}:/srv/data:ro
    - ${CONFIG_FOLDER:-./configs}:/srv/configs:ro

x-spark-environment: &spark-environment
  DENDROFLOW_HOME: /var/lib/dendroflow
  SPARK_CONF_DIR: /var/lib/dendroflow/spark
  PYSPARK_PYTHON: python
  # Docker hands its proxy to containers, but tasks and health checks must not use it.
  no_proxy: &no-proxy 127.0.0.1,localhost,airflow-api,spark-master,${no_proxy:-${NO_PROXY:-}}
  NO_PROXY: *no-proxy

x-airflow-environment: &airflow-environment
  <<: *spark-environment
  DENDROFLOW_DATA: /srv/data
  DENDROFLOW_CONFIGS: /srv/configs
  DENDROFLOW_REPORTING_URL: postgresql+psycopg://dendroflow:${POSTGRES_PASSWORD:?run make .env}@postgres-db:5432/dendroflow
  AIRFLOW_HOME: /var/lib/dendroflow/airflow
  AIRFLOW_CONN_DENDROFLOW_SPARK: '{"conn_type": "spark", "host": "spark://spark-master:7077"}'
  AIRFLOW__API__INSTANCE_NAME: Dendroflow
  AIRFLOW__API__SECRET_KEY: ${API_SECRET:?run make .env}
  AIRFLOW__API_AUTH__JWT_SECRET: ${JWT_SECRET:?run make .env}
  AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION: "False"
  AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://airflow-api:8080/execution/
  AIRFLOW__CORE__FERNET_KEY: ${FERNET_KEY:?run make .env}
  AIRFLOW__CORE__LOAD_EXAMPLES: "False"
  AIRFLOW__CORE__PARALLELISM: ${PARALLEL_TASKS:-4}
  AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE: /var/lib/dendroflow/passwords.json
  AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg://dendroflow:${POSTGRES_PASSWORD:?run make .env}@postgres-db:5432/airflow
  # A killed scheduler's tasks wait for this check.
  AIRFLOW__SCHEDULER__ORPHANED_TASKS_CHECK_INTERVAL: "15"

x-health: &health
  interval: 10s
  timeout: 10s
  retries: 6
  start_period: 3m

x-after-setup: &after-setup
  first-setup: {condition: service_completed_successfully}

services:
  postgres-db:
    image: postgres:17
    logging: *logging
    restart: unless-stopped
    environment:
      POSTGRES_USER: dendroflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run make .env}
    configs:
      - {source: databases, target: /docker-entrypoint-initdb.d/databases.sql}
    volumes:
      - database:/var/lib/postgresql/data
    ports:
      - 127.0.0.1:${POSTGRES_PORT:-15432}:5432
    healthcheck:
      <<: *health
      # Over TCP, which opens only once the databases exist.
      test: pg_isready --host 127.0.0.1 --port 5432 --username dendroflow

  # Builds the image, writes the two files that hold secrets, and migrates Airflow's database.
  first-setup:
    <<: *image
    build: .
    pull_policy: build
    restart: "no"
    environment:
      <<: *airflow-environment
      ADMIN_PASSWORD: ${ADMIN_PASSWORD:?run make .env}
      SPARK_SECRET: ${SPARK_SECRET:?run make .env}
      DRIVER_MEMORY: ${DRIVER_MEMORY:-2g}
      EXECUTOR_MEMORY: ${WORKER_MEMORY:-2g}
    command:
      - bash
      - -ec
      - |
        umask 077
        mkdir -p "$$SPARK_CONF_DIR"
        cat > "$$SPARK_CONF_DIR/spark-defaults.conf" <<END
        spark.authenticate true
        spark.authenticate.secret $$SPARK_SECRET
        spark.driver.memory $$DRIVER_MEMORY
        spark.executor.memory $$EXECUTOR_MEMORY
        spark.master.rest.enabled false
        spark.ui.killEnabled false
        spark.worker.cleanup.enabled true
        END
        python -c 'import json, os; print(json.dumps({"admin": os.environ["ADMIN_PASSWORD"]}))' \
          > "$$AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE"
        airflow db migrate
    depends_on:
      postgres-db: {condition: service_healthy}

  airflow-api:
    <<: *image
    environment: *airflow-environment
    command: airflow api-server --host 0.0.0.0 --port 8080
    ports:
      - 127.0.0.1:${UI_PORT:-8080}:8080
    healthcheck:
      <<: *health
      test: curl -fsS http://127.0.0.1:8080/api/v2/monitor/health | grep -q '"metadatabase":{"status":"healthy"'
    depends_on: *after-setup

  airflow-dags:
    <<: *image
    environment: *airflow-environment
    command:
      - bash
      - -c
      # Airflow never removes a log.
      - |
        while sleep 3600; do find "$$AIRFLOW_HOME/logs" -name '*.log' -mtime +30 -delete; done &
        exec airflow dag-processor
    healthcheck:
      <<: *health
      test: curl -fsS http://airflow-api:8080/api/v2/monitor/health | grep -q '"dag_processor":{"status":"healthy"'
    depends_on: *after-setup

  # Tasks, and so Spark's drivers, run in this container. Their logs are on the shared volume.
  airflow-scheduler:
    <<: *image
    hostname: airflow-scheduler
    environment:
      <<: *airflow-environment
      SPARK_LOCAL_HOSTNAME: airflow-scheduler
    command: airflow scheduler --skip-serve-logs
    healthcheck:
      <<: *health
      test: curl -fsS http://airflow-api:8080/api/v2/monitor/health | grep -q '"scheduler":{"status":"healthy"'
    depends_on:
      airflow-api: {condition: service_healthy}
      spark-worker: {condition: service_healthy}

  spark-master:
    <<: *image
    hostname: spark-master
    environment: *spark-environment
    command: >-
      spark-class org.apache.spark.deploy.master.Master
      --host spark-master --port 7077 --webui-port 8081
    ports:
      - 127.0.0.1:${SPARK_UI_PORT:-8081}:8081
    healthcheck:
      <<: *health
      test: curl -fsS http://127.0.0.1:8081/json/ | grep -q '"status" *. *"ALIVE"'
    depends_on: *after-setup

  spark-worker:
    <<: *image
    environment: *spark-environment
    command: >-
      spark-class org.apache.spark.deploy.worker.Worker
      --cores ${WORKER_CORES:-1} --memory ${WORKER_MEMORY:-2g}
      --work-dir /tmp/spark-work --webui-port 8082 spark://spark-master:7077
    deploy:
      replicas: ${WORKERS:-2}
    healthcheck:
      <<: *health
      # Empty until the worker has registered.
      test: curl -fsS http://127.0.0.1:8082/json/ | grep -q '"masterurl" *. *"spark:'
    depends_on:
      spark-master: {condition: service_healthy}

configs:
  databases:
    content: CREATE DATABASE airflow;

volumes:
  database:
  state:
