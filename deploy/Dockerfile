# Firstword on the CPU. This file has not been built: the project's checks have no Docker engine.
#
#   docker build -f deploy/Dockerfile -t firstword .
#   docker run -p 127.0.0.1:8880:8880 -v firstword-models:/models firstword
#
# The image holds espeak-ng, which is under GPL-3.0.

FROM python:3.12-slim-bookworm AS build
RUN apt-get update && apt-get install --yes --no-install-recommends g++ make && rm -rf /var/lib/apt/lists/*
RUN python -m venv /opt/firstword
COPY . /source
# For Japanese and Mandarin: --build-arg EXTRAS=ja,zh
ARG EXTRAS=""
RUN /opt/firstword/bin/pip install --no-cache-dir -c /source/requirements.lock "/source${EXTRAS:+[$EXTRAS]}"
# An install succeeds without its native kernels, but such an image would be slow for no good reason.
RUN /opt/firstword/bin/python -c "from firstword.models.kokoro.kernels import missing_reason; raise SystemExit(missing_reason())"

FROM python:3.12-slim-bookworm
RUN useradd --uid 10001 --create-home firstword && install -d -o firstword -g firstword /models
COPY --from=build /opt/firstword /opt/firstword
ENV PATH=/opt/firstword/bin:$PATH \
    FIRSTWORD_HOST=0.0.0.0 \
    FIRSTWORD_PORT=8880 \
    FIRSTWORD_MODELS_DIR=/models
USER 10001
VOLUME /models
EXPOSE 8880
# Failures in the start period do not count, which leaves time for the first download. The first success ends it.
# The check does not verify a certificate, which is for the server's public name and not for its own loopback.
HEALTHCHECK --start-period=30m --interval=10s --timeout=5s \
    CMD ["python", "-c", "import http.client as h, os, ssl; at = '127.0.0.1', int(os.environ['FIRSTWORD_PORT']); c = h.HTTPSConnection(*at, context=ssl._create_unverified_context()) if os.environ.get('FIRSTWORD_TLS_CERT') else h.HTTPConnection(*at); c.request('GET', '/health'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["firstword"]
CMD ["serve"]
