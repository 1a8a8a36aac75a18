ARG BASE=python:3.13-slim

# Empty, unless `--build-context wheels=FOLDER` takes its place for a build with no network.
FROM scratch AS wheels

FROM $BASE AS base
# The base comes without bytecode, and the server's user could not keep what each start compiled.
# It is checked by hash, because some builders change the files' times.
RUN python -m compileall -fq --invalidation-mode checked-hash -x '/(site-packages|test)/' \
    "$(python -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"
ENV ESPALIER_KERNEL_TARGET=portable \
    ESPALIER_KERNEL_CACHE=/opt/espalier/kernels \
    PATH=/opt/espalier/venv/bin:$PATH

FROM base AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY engine engine
COPY service service
COPY client client
RUN --mount=type=bind,from=wheels,target=/wheels \
    if [ -n "$(find /wheels -name '*.whl')" ]; then export PIP_NO_INDEX=1 PIP_FIND_LINKS=/wheels; fi \
    && python -m venv /opt/espalier/venv \
    && pip install --no-cache-dir --no-compile --constraint constraints.txt \
    ".[s3,postgres,onnx,statistics]"
# Nothing loads the libraries' own tests, their C++ headers, or Arrow's RPC.
WORKDIR /opt/espalier/venv/lib
RUN find python*/site-packages/numba python*/site-packages/numpy python*/site-packages/pyarrow \
    \( -name tests -o -name include -o -name '*flight*' \) -prune -exec rm -r {} + \
    && python -m compileall -fq -j 0 --invalidation-mode checked-hash "$PWD"
# First the best kernels that this machine can run, since compiling runs them, and then the fallback.
# A kernel cache is private to its maker, and the server runs as another user.
RUN espalier compile \
    && ESPALIER_KERNEL_TARGET=baseline espalier compile \
    && chmod -R a+rX /opt/espalier/kernels

FROM base
RUN useradd --uid 10001 --no-log-init --no-create-home espalier \
    && install -d -m 700 -o espalier -g espalier /data
COPY --from=build /opt/espalier /opt/espalier
ENV ESPALIER_HOST=0.0.0.0 \
    ESPALIER_PORT=8000 \
    ESPALIER_STORE=/data
USER 10001
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=10s \
    CMD ["python", "-c", "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['ESPALIER_PORT'])); c.request('GET', '/health/ready'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["espalier"]
CMD ["serve"]
