# docs/releasing.md describes this. The jobs that compile or run our code may write nothing.
name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions: {}

concurrency: release-${{ github.ref }}

jobs:
  archive:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    # A binary that is built on Debian 12 runs on older systems than one that is built on the runner.
    container: rust:1.95-bookworm
    timeout-minutes: 90
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: cargo xtask dist
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: archive-${{ runner.arch }}
          path: |
            target/dist/*.tar.gz
            target/dist/*.sha256
            target/dist/*.cdx.json
          if-no-files-found: error

  laptop:
    strategy:
      matrix:
        runner: [macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 120
    permissions:
      contents: read
    defaults:
      run:
        shell: bash
    env:
      RUSTUP_TOOLCHAIN: "1.95"
      # Windows' runner has no NASM, so aws-lc uses the objects that its crate ships.
      AWS_LC_SYS_PREBUILT_NASM: "1"
    steps:
      # The binary embeds text files, and the chart has symbolic links.
      - run: git config --global core.autocrlf false && git config --global core.symlinks true
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo test --locked --package portcullis-client --package portcullis-admin
      - run: cargo xtask dist
      - run: .github/try-binary.sh target/release/portcullis
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: archive-${{ runner.os }}-${{ runner.arch }}
          path: |
            target/dist/*.tar.gz
            target/dist/*.sha256
            target/dist/*.cdx.json
          if-no-files-found: error

  manifests:
    needs: [archive, laptop]
    runs-on: ubuntu-24.04
    container: rust:1.95-bookworm
    timeout-minutes: 15
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: archive-*
          path: dist
          merge-multiple: true
      - run: cd dist && sha256sum --check --quiet ./*.sha256
      - run: cargo xtask manifests dist "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: manifests
          path: |
            dist/portcullis.yaml
            dist/portcullis.rb
          if-no-files-found: error

  image:
    needs: archive
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 15
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: archive-${{ runner.arch }}
          path: dist
      - run: .github/release.sh image "${GITHUB_REF_NAME#v}" dist
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: image-${{ runner.arch }}
          path: dist/*.image.tar
          if-no-files-found: error

  push:
    needs: [image, manifests]
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: "{archive-*,image-*,manifests}"
          path: dist
          merge-multiple: true
      - run: echo "$TOKEN" | docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin
        env:
          TOKEN: ${{ github.token }}
      - run: .github/release.sh push "${GITHUB_REF_NAME#v}" dist "ghcr.io/$GITHUB_REPOSITORY"
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: release
          path: |
            dist/*.tar.gz
            dist/*.cdx.json
            dist/portcullis.yaml
            dist/portcullis.rb
            dist/image.txt
            dist/SHA256SUMS
          if-no-files-found: error

  release:
    needs: push
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: release
          path: dist
      - run: gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --draft --notes "The image is $(cat dist/image.txt)."
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
