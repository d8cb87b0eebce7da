ARG PYTHON_IMAGE=python:3.11-slim
FROM ${PYTHON_IMAGE}

ENV PATH=/opt/shoal/bin:$PATH \
    PIP_NO_CACHE_DIR=1 \
    PIP_DISABLE_PIP_VERSION_CHECK=1 \
    NUMBA_CACHE_DIR=/var/cache/shoal \
    SHOAL_DATA=/data \
    SHOAL_BIND=0.0.0.0

# The dependencies have a layer of their own, which a change to the code does not rebuild.
COPY pyproject.toml constraints.txt /src/
RUN python3 -m venv /opt/shoal \
    && python -c 'import tomllib; \
print(*tomllib.load(open("/src/pyproject.toml", "rb"))["project"]["dependencies"], sep="\n")' \
        > /src/requirements.txt \
    && pip install --quiet --constraint /src/constraints.txt --requirement /src/requirements.txt

COPY . /src
RUN pip install --quiet --no-deps /src \
    && shoal compile \
    && useradd --uid 10001 --home-dir /data shoal \
    && install -d -o shoal -m 700 /data \
    && chown -R shoal /var/cache/shoal

USER 10001
WORKDIR /data
EXPOSE 8080
HEALTHCHECK --interval=5s --start-period=2m CMD ["python", "-I", "/src/deploy/health.py"]
ENTRYPOINT ["shoal"]
CMD ["up"]
