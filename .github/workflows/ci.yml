name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    # .ci/run installs Debian's packages as root, and conda-forge's with micromamba.
    container:
      image: mambaorg/micromamba:bookworm
      options: --user root --shm-size 4g --init
    timeout-minutes: 40
    steps:
      - run: apt-get update -qq && apt-get install -qq -y --no-install-recommends ca-certificates git make python3
      - uses: actions/checkout@v4
      - uses: actions/cache@v4
        with:
          path: ~/.cache/huggingface
          key: models-${{ hashFiles('pcct_ray/models/hub.py') }}
      - run: .ci/run
