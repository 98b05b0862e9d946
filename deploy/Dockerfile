# Build it from the root of the checkout: docker build --file deploy/Dockerfile --tag aldaemon .
FROM python:3.11-slim-bookworm AS build
WORKDIR /source
COPY pyproject.toml uv.lock README.md LICENSE ./
COPY aldaemon aldaemon
COPY workers workers
COPY deploy/install-program.sh deploy/
RUN deploy/install-program.sh /usr/local/bin/python3 /opt/aldaemon

FROM python:3.11-slim-bookworm
# redis-server is used when the container is given no Redis URL. tini reaps orphaned processes.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends redis-server tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /cache --no-create-home aldaemon \
    && install -d -m 700 -o aldaemon -g aldaemon /project /cache /backups
COPY --from=build /opt/aldaemon /opt/aldaemon
ENV PATH=/opt/aldaemon/bin:$PATH \
    CREDENTIALS_DIRECTORY=/run/secrets \
    HF_HOME=/cache/huggingface \
    NUMBA_CACHE_DIR=/cache/numba \
    XDG_CACHE_HOME=/cache
USER 10001:10001
WORKDIR /project
ENTRYPOINT ["tini", "--", "aldaemon"]
CMD ["run", "/project"]
