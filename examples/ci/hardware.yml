# Copy this to .github/workflows/ in your project.
#
# Headrace is not on PyPI, so this installs it from a checkout. Set two variables of your repository:
# HEADRACE_REPOSITORY, as owner/name, and HEADRACE_REF, the commit that recorded your baselines.
name: Hardware tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04 # has g++
    timeout-minutes: 20
    steps:
      - name: Check that Headrace's source is named
        if: vars.HEADRACE_REPOSITORY == '' || vars.HEADRACE_REF == ''
        run: |
          echo "::error::Set the repository variables HEADRACE_REPOSITORY and HEADRACE_REF."
          exit 1

      - uses: actions/checkout@v5
        with:
          path: project
          persist-credentials: false

      - uses: actions/checkout@v5
        with:
          repository: ${{ vars.HEADRACE_REPOSITORY }}
          ref: ${{ vars.HEADRACE_REF }}
          path: headrace-source
          persist-credentials: false

      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"

      - name: Install Headrace, with AMD's headers for C simulation
        run: python -m pip install "./headrace-source[csim]" pytest pytest-xdist

      - name: Test
        working-directory: project
        run: python -m pytest --numprocesses auto
