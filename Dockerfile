# Any image with Python 3.11 or later as `python3`, its venv module, and a shell.
ARG BASE=python:3.13-slim

FROM ${BASE} AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /src
# pip lives in an environment of its own, so that the one which ships has none.
RUN python3 -m venv /opt/tools && python3 -m venv --without-pip /opt/fieldkeeper
COPY requirements.txt ./
RUN /opt/tools/bin/pip --python /opt/fieldkeeper/bin/python install \
    --no-deps --no-compile --only-binary :all: --requirement requirements.txt
COPY pyproject.toml README.md LICENSE ./
COPY webhook webhook
# A read-only root cannot cache bytecode. Unchecked hashes keep it valid whatever happens to file times.
RUN /opt/tools/bin/pip --python /opt/fieldkeeper/bin/python install --no-deps --no-compile . \
    && /opt/tools/bin/pip --python /opt/fieldkeeper/bin/python check \
    && python3 -m compileall -q -j 0 --invalidation-mode unchecked-hash /opt/fieldkeeper/lib

FROM ${BASE}
LABEL org.opencontainers.image.title="fieldkeeper" org.opencontainers.image.licenses="Apache-2.0"
# The official Python images ship the standard library without bytecode.
RUN python3 -m compileall -q -j 0 -x '/(tests?|site-packages|lib2to3)/' \
    "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"
COPY --from=build /opt/fieldkeeper /opt/fieldkeeper
ENV PATH=/opt/fieldkeeper/bin:/usr/local/bin:/usr/bin:/bin PYTHONDONTWRITEBYTECODE=1 PYTHONUNBUFFERED=1
# Numeric, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["fieldkeeper"]
CMD ["--help"]
