# One image for every Airflow component and for the wardflow command. It holds no setting or secret.
FROM python:3.11-slim-bookworm AS wheel
COPY . /source
RUN pip wheel --no-deps --wheel-dir /wheel /source

FROM python:3.11-slim-bookworm
RUN apt-get update \
    && apt-get install --yes --no-install-recommends curl libgomp1 postgresql-client tini \
    && rm -rf /var/lib/apt/lists/*
RUN --mount=from=wheel,source=/wheel,target=/wheel \
    --mount=source=constraints.txt,target=/constraints.txt \
    pip install --no-cache-dir --constraint /constraints.txt /wheel/*.whl

ENV AIRFLOW_HOME=/opt/airflow
COPY dags /opt/airflow/dags
COPY plugins /opt/airflow/plugins
COPY deploy/setup /opt/setup
COPY pipeline/demo/mapping.yaml /opt/setup/simulated.yaml

# A new volume takes its owner, and the link to the settings, from the folder that it covers.
RUN useradd --uid 50000 --create-home wardflow \
    && mkdir -p /opt/airflow/logs/dag_id=wardflow_evaluation \
    && mkdir -m 700 /srv/wardflow \
    && ln -s /etc/wardflow/wardflow.yaml /srv/wardflow/wardflow.yaml \
    && chown -R wardflow /opt/airflow /srv/wardflow
USER wardflow
WORKDIR /opt/airflow
ENTRYPOINT ["tini", "--"]
