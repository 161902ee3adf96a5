FROM python:3.11-slim AS build
RUN python -m venv /opt/semiblind
WORKDIR /source
COPY . .
RUN /opt/semiblind/bin/pip install --no-cache-dir -c constraints.txt .

FROM python:3.11-slim
COPY --from=build /opt/semiblind /opt/semiblind
RUN useradd --uid 10001 --create-home semiblind
ENV PATH=/opt/semiblind/bin:$PATH PYTHONUNBUFFERED=1
USER 10001
WORKDIR /home/semiblind
CMD ["semiblind", "--help"]
