FROM python:3.13-slim AS base
# Numba's cache is specific to a processor, and the image may run on another than it was built on.
ENV NUMBA_CPU_NAME=generic \
    ESPALIER_KERNEL_CACHE=/opt/espalier/kernels \
    PATH=/opt/espalier/venv/bin:$PATH

FROM base AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY engine engine
COPY service service
COPY client client
# A kernel cache is private to its maker, and the server runs as another user.
RUN python -m venv /opt/espalier/venv \
    && pip install --no-cache-dir --constraint constraints.txt ".[s3,postgres,onnx,statistics]" \
    && espalier compile \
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
