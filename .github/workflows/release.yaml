name: Release
on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    container:
      image: rust:1.95-bookworm
      # The chart is checked on a cluster in network namespaces, whose state under /tmp cannot be on an overlay.
      options: --privileged --init --shm-size 4g --volume /tmp
    steps:
      - uses: actions/checkout@v4
        with:
          # `cargo install --git` cannot fetch from a shallow clone.
          fetch-depth: 0
      - uses: ./.github/actions/tools
      - run: scripts/version "$GITHUB_REF_NAME"
      - run: scripts/release
      - run: scripts/check-release
      - name: Build the image
        run: |
          version=$(scripts/version)
          file=ringtune-$version-image.tar
          export STORAGE_DRIVER=vfs BUILDAH_ISOLATION=chroot
          buildah build --tag "localhost/ringtune:$version" .
          cd target/release-files
          buildah push "localhost/ringtune:$version" "docker-archive:$file:localhost/ringtune:$version"
          gzip "$file"
          sha256sum "$file.gz" >>SHA256SUMS
      - uses: actions/upload-artifact@v4
        with:
          name: release-files
          path: target/release-files

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: release-files
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes ./*
        env:
          GH_TOKEN: ${{ github.token }}
