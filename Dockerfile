# One image for Airflow and Spark, so that drivers and executors have the same Python and Spark.
FROM python:3.11-slim-bookworm

RUN apt-get update \
    && apt-get install -y --no-install-recommends curl openjdk-17-jre-headless procps \
    && rm -rf /var/lib/apt/lists/*

COPY . /usr/src/dendroflow
RUN pip install --no-cache-dir -c /usr/src/dendroflow/requirements.txt \
    '/usr/src/dendroflow[service,delta,iceberg,s3]'

# A new volume takes its owner from this folder.
RUN useradd --create-home --uid 50000 dendroflow \
    && install -d -o dendroflow -m 700 /var/lib/dendroflow

ARG PACKAGES=/usr/local/lib/python3.11/site-packages
ENV SPARK_HOME=$PACKAGES/pyspark \
    AIRFLOW__CORE__DAGS_FOLDER=$PACKAGES/dendroflow/shipped/dags \
    AIRFLOW__CORE__PLUGINS_FOLDER=$PACKAGES/dendroflow/shipped/plugins \
    NUMBA_CACHE_DIR=/var/lib/dendroflow/numba

USER dendroflow
WORKDIR /home/dendroflow
CMD ["dendroflow", "--help"]
