# Builds an abi3 wheel for each platform from the sdist, tests it, and attaches it to a release.
name: Wheels

on:
  push:
    tags: ["v*"]
  pull_request:
    paths: [.github/workflows/wheels.yml, pyproject.toml, "**/Cargo.*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  sdist:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: PyO3/maturin-action@v1
        with:
          command: sdist
          args: --out dist
      - name: Check that the tag names this version
        if: github.ref_type == 'tag'
        run: test -f "dist/steadfit-${GITHUB_REF_NAME#v}.tar.gz"
      - uses: actions/upload-artifact@v4
        with:
          name: dist-source
          path: dist

  wheel:
    needs: sdist
    strategy:
      fail-fast: false
      matrix:
        runner:
          - ubuntu-24.04
          - ubuntu-24.04-arm
          - macos-15-intel
          - macos-15
          - windows-2025
          - windows-11-arm
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          path: checkout
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/download-artifact@v4
        with:
          name: dist-source
      - name: Unpack the sdist
        run: mkdir source && tar -xzf steadfit-*.tar.gz -C source --strip-components 1
      - uses: PyO3/maturin-action@v1
        with:
          working-directory: source
          args: --release --out dist
          manylinux: "2014"

      - name: Run the quickstart on the oldest Python
        run: |
          wheel=$(echo source/dist/*.whl)
          python -m pip install --only-binary :all: "${wheel}[plot]"
          python checkout/examples/quickstart.py
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Run the tests on a later Python
        run: |
          python -m pip install --upgrade pip
          python -m pip install source/dist/*.whl --group checkout/pyproject.toml:test
          python -m pytest -n auto checkout/tests
      - uses: actions/upload-artifact@v4
        with:
          name: dist-${{ matrix.runner }}
          path: source/dist

  release:
    if: github.ref_type == 'tag'
    needs: wheel
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          pattern: dist-*
          merge-multiple: true
          path: dist
      - run: gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
