name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - uses: actions/setup-java@v4
        with: {distribution: temurin, java-version: "17"}
      - run: .ci/run

  lowest-versions:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - uses: actions/setup-java@v4
        with: {distribution: temurin, java-version: "17"}
      - run: make lowest

  compose:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - run: sudo apt-get update -qq && sudo apt-get install -y -qq kcat
      - run: docker compose up --build --detach --wait --wait-timeout 300
      - name: Read a decision from the host
        shell: bash
        run: >
          timeout 60 kcat -C -b 127.0.0.1:9092 -t semiblind.decoupling.decisions -c 1
          | python3 -c 'import json, sys; assert json.load(sys.stdin)["decoupling_class"] in (1, 2, 3, 4)'
      - run: curl --fail --silent --output /dev/null http://127.0.0.1:8050/
      - if: failure()
        run: docker compose logs --tail 100
      - if: always()
        run: docker compose down --volumes
