# One hospital and the central warehouse, on one Airflow. docs/operations.md explains it.
# There are no default secrets: deploy/make-env writes them to .env.
name: wardflow

x-image: &image
  build: .
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-postgres: &postgres
  image: postgres:17
  restart: unless-stopped
  shm_size: 1gb
  # Ordinary errors quote the value that caused them.
  command: postgres -c log_min_messages=fatal -c log_min_error_statement=panic
  healthcheck:
    test: [CMD, pg_isready, --host=127.0.0.1, --username=owner]
    interval: 5s
    retries: 24

x-airflow: &airflow
  AIRFLOW__CORE__EXECUTOR: CeleryExecutor
  AIRFLOW__CORE__AUTH_MANAGER: airflow.providers.fab.auth_manager.fab_auth_manager.FabAuthManager
  AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://api-server:8080/execution/
  AIRFLOW__CORE__LOAD_EXAMPLES: "false"
  AIRFLOW__CORE__DEFAULT_TIMEZONE: ${TZ:-UTC}
  AIRFLOW__API__BASE_URL: ${AIRFLOW_URL:-http://localhost:8080}
  AIRFLOW__API__ENABLE_SWAGGER_UI: "false"
  AIRFLOW__CELERY__BROKER_URL: redis://:${REDIS_PASSWORD:?run deploy/make-env}@redis/0
  AIRFLOW__CELERY__RESULT_BACKEND: redis://:${REDIS_PASSWORD:?run deploy/make-env}@redis/1
  AIRFLOW__CELERY__WORKER_CONCURRENCY: "2"
  TZ: ${TZ:-UTC}

# No worker gets these.
x-control: &control
  AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg2://owner:${AIRFLOW_DB_PASSWORD:?run deploy/make-env}@airflow-db/airflow
  AIRFLOW__CORE__FERNET_KEY: ${FERNET_KEY:?run deploy/make-env}
  AIRFLOW__API__SECRET_KEY: ${API_SECRET:?run deploy/make-env}
  AIRFLOW__API_AUTH__JWT_SECRET: ${JWT_SECRET:?run deploy/make-env}

# Connections are variables, because any worker can ask for those in Airflow's database.
x-ledger: &ledger
  WARDFLOW_HOME: /srv/wardflow
  AIRFLOW_CONN_LEDGER: postgresql://owner:${LEDGER_PASSWORD:?run deploy/make-env}@ledger/ledger
x-source: &source
  AIRFLOW_CONN_HOSPITAL: ${HOSPITAL_URL:-postgresql://reader:${READER_PASSWORD:?run deploy/make-env}@hospital-db/hospital}
x-loader: &loader
  AIRFLOW_CONN_WAREHOUSE: postgresql://loader:${LOADER_PASSWORD:?run deploy/make-env}@warehouse/warehouse
x-evaluator: &evaluator
  WARDFLOW_WAREHOUSE: postgresql://evaluator:${EVALUATOR_PASSWORD:?run deploy/make-env}@warehouse/warehouse

x-hospital-volumes: &hospital-volumes
  - home:/srv/wardflow
  - ./deploy/site:/etc/wardflow:ro
  - logs:/opt/airflow/logs
  - evaluation-logs:/opt/airflow/logs/dag_id=wardflow_evaluation

x-worker: &worker
  <<: *image
  stop_grace_period: 2m
  depends_on:
    redis: {condition: service_healthy}
    api-server: {condition: service_healthy}
  healthcheck:
    test:
      - CMD-SHELL
      - celery --app airflow.providers.celery.executors.celery_executor.app inspect ping -d "celery@$$(hostname)"
    interval: 60s
    timeout: 30s
    start_period: 60s

x-gpu: &gpu
  profiles: [gpu]
  deploy:
    resources:
      reservations:
        devices:
          - {driver: nvidia, count: 1, capabilities: [gpu]}

services:
  # The hospital zone

  hospital-db:
    <<: *postgres
    environment:
      POSTGRES_USER: owner
      POSTGRES_PASSWORD: ${HOSPITAL_DB_PASSWORD:?run deploy/make-env}
      POSTGRES_DB: hospital
    volumes: ["hospital-db:/var/lib/postgresql/data"]
    networks: [hospital]

  hospital-setup:
    <<: *image
    restart: "no"
    command: python /opt/setup/hospital.py
    environment:
      HOSPITAL_OWNER: postgresql://owner:${HOSPITAL_DB_PASSWORD:?run deploy/make-env}@hospital-db/hospital
      READER_PASSWORD: ${READER_PASSWORD:?run deploy/make-env}
    depends_on:
      hospital-db: {condition: service_healthy}
    networks: [hospital]

  ledger:
    <<: *postgres
    environment:
      POSTGRES_USER: owner
      POSTGRES_PASSWORD: ${LEDGER_PASSWORD:?run deploy/make-env}
      POSTGRES_DB: ledger
    volumes: ["ledger:/var/lib/postgresql/data"]
    networks: [hospital]

  worker:
    <<: *worker
    command: airflow celery worker --skip-serve-logs
    environment:
      <<: [*airflow, *ledger, *source, *loader, *evaluator] # it evaluates while `gpu` does not
    volumes: *hospital-volumes
    depends_on:
      redis: {condition: service_healthy}
      api-server: {condition: service_healthy}
      hospital-setup: {condition: service_completed_successfully}
      warehouse-setup: {condition: service_completed_successfully}
    networks: [hospital, central, tasks]

  gpu-site:
    <<: [*gpu, *worker]
    command: airflow celery worker --skip-serve-logs --queues gpu-site --concurrency 1
    environment:
      <<: [*airflow, *ledger, *source]
    volumes: *hospital-volumes
    networks: [hospital, tasks]

  # The central zone

  warehouse:
    <<: *postgres
    environment:
      POSTGRES_USER: owner
      POSTGRES_PASSWORD: ${WAREHOUSE_PASSWORD:?run deploy/make-env}
      POSTGRES_DB: warehouse
    ports: ["127.0.0.1:${WAREHOUSE_PORT:-5433}:5432"]
    volumes: ["warehouse:/var/lib/postgresql/data"]
    networks: [central]

  warehouse-setup:
    <<: *image
    restart: "no"
    command: /opt/setup/warehouse
    environment:
      WARDFLOW_WAREHOUSE_OWNER: postgresql://owner:${WAREHOUSE_PASSWORD:?run deploy/make-env}@warehouse/warehouse
      SITE: ${WARDFLOW_SITE:-hospital}
      LOADER_PASSWORD: ${LOADER_PASSWORD:?run deploy/make-env}
      EVALUATOR_PASSWORD: ${EVALUATOR_PASSWORD:?run deploy/make-env}
      ANALYST_PASSWORD: ${ANALYST_PASSWORD:?run deploy/make-env}
    depends_on:
      warehouse: {condition: service_healthy}
    networks: [central]

  gpu:
    <<: [*gpu, *worker]
    command: airflow celery worker --skip-serve-logs --queues gpu --concurrency 1
    environment:
      <<: [*airflow, *evaluator]
    volumes: ["evaluation-logs:/opt/airflow/logs/dag_id=wardflow_evaluation"]
    networks: [central, tasks]

  # Airflow

  airflow-db:
    <<: *postgres
    environment:
      POSTGRES_USER: owner
      POSTGRES_PASSWORD: ${AIRFLOW_DB_PASSWORD:?run deploy/make-env}
      POSTGRES_DB: airflow
    volumes: ["airflow-db:/var/lib/postgresql/data"]
    networks: [metadata]

  redis:
    image: redis:7.2
    restart: unless-stopped
    user: redis
    command: [sh, -c, 'exec redis-server --requirepass "$$REDISCLI_AUTH"']
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run deploy/make-env}
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 5s
      retries: 24
    networks: [tasks]

  airflow-setup:
    <<: *image
    restart: "no"
    command: /opt/setup/airflow
    environment:
      <<: [*airflow, *control]
      ADMIN_PASSWORD: ${ADMIN_PASSWORD:?run deploy/make-env}
      STEWARD_PASSWORD: ${STEWARD_PASSWORD:?run deploy/make-env}
    depends_on:
      airflow-db: {condition: service_healthy}
    networks: [metadata]

  api-server:
    <<: *image
    command: airflow api-server
    environment:
      <<: [*airflow, *control, *ledger, *loader] # for the steward's pages
    ports: ["127.0.0.1:${AIRFLOW_PORT:-8080}:8080"]
    volumes: *hospital-volumes
    depends_on:
      airflow-setup: {condition: service_completed_successfully}
      ledger: {condition: service_healthy}
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8080/api/v2/monitor/health"]
      interval: 15s
      start_period: 120s
    networks: [hospital, central, tasks, metadata]

  scheduler:
    <<: *image
    command: airflow scheduler --skip-serve-logs
    environment:
      <<: [*airflow, *control]
    depends_on:
      redis: {condition: service_healthy}
      airflow-setup: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, airflow, jobs, check, --job-type, SchedulerJob, --local]
      interval: 60s
      timeout: 30s
      start_period: 60s
    networks: [tasks, metadata]

  dag-processor:
    <<: *image
    command: airflow dag-processor
    environment:
      <<: [*airflow, *control]
      WARDFLOW_HOME: /srv/wardflow # without the volume: it reads only the settings
    volumes: ["./deploy/site:/etc/wardflow:ro"]
    depends_on:
      airflow-setup: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, airflow, jobs, check, --job-type, DagProcessorJob, --local]
      interval: 60s
      timeout: 30s
      start_period: 60s
    networks: [hospital, metadata] # the first for a way out, since it sends the failure notices

networks:
  hospital:
  central:
  tasks: {internal: true}
  metadata: {internal: true}

volumes:
  home:
  hospital-db:
  ledger:
  warehouse:
  airflow-db:
  logs:
  evaluation-logs:
