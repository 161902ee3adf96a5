FROM python:3.11-slim AS build
RUN python -m venv /opt/semiblind
WORKDIR /source
COPY . .
RUN /opt/semiblind/bin/pip install --no-cache-dir -c constraints.txt .

FROM python:3.11-slim
COPY --from=build /opt/semiblind /opt/semiblind
RUN useradd --uid 10001 --create-home semiblind
ENV PATH=/opt/semiblind/bin:$PATH PYTHONUNBUFFERED=1 NUMBA_CACHE_DIR=/home/semiblind/numba
USER 10001
WORKDIR /home/semiblind
# Compiles the learners' loops, which each new container would otherwise do before it answers.
RUN python -c "from semiblind.apps import APPS; [app.stream_app(None).warm_up() for app in APPS.values()]"
CMD ["semiblind", "--help"]
