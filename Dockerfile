# Any Debian-like image with Python 3.11 or newer will do.
ARG BASE_IMAGE=python:3.13-slim

FROM ${BASE_IMAGE} AS build
ENV PATH=/opt/tools/bin:$PATH UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1
WORKDIR /src

# Dependencies come before the source, so that a change of code reuses their layers.
# `image` has every extra; `serve` makes a smaller image with none.
ARG REQUIREMENTS=image
COPY requirements/build.txt requirements/${REQUIREMENTS}.txt ./
RUN python3 -m venv /opt/tools \
    && pip install --quiet --no-cache-dir --require-hashes -r build.txt \
    && python3 -m venv --without-pip /opt/separatrix \
    && uv pip install --quiet --python /opt/separatrix --require-hashes -r ${REQUIREMENTS}.txt

COPY . .
RUN hatchling build --target wheel \
    && uv pip install --quiet --python /opt/separatrix --no-deps dist/*.whl

FROM ${BASE_IMAGE}
# Any user may write to /data, since some platforms choose the UID.
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /data separatrix \
    && install -d -m 1777 -o separatrix -g separatrix /data
COPY --from=build /opt/separatrix /opt/separatrix

ENV PATH=/opt/separatrix/bin:$PATH \
    HF_HOME=/data/huggingface \
    PYTHONUNBUFFERED=1 \
    SEPARATRIX_DATA_DIR=/data \
    SEPARATRIX_HOST=0.0.0.0 \
    SEPARATRIX_PORT_VARIABLE=PORT
# By number, which is the only form that Kubernetes can verify as non-root.
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8000

# http.client, unlike urllib, ignores any proxy set in the environment.
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s CMD ["python", "-I", "-c", "\
import http.client, os, sys; \
ports = os.getenv('SEPARATRIX_PORT', ''), os.getenv('PORT', ''), '8000'; \
server = http.client.HTTPConnection('127.0.0.1', int(next(filter(str.isdecimal, ports)))); \
server.request('GET', '/ready'); \
sys.exit(server.getresponse().status != 200)"]

# No shell stands between the engine and the server, so SIGTERM reaches it.
ENTRYPOINT ["separatrix"]
CMD ["serve"]
