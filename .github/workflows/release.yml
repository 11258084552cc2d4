# For a tag such as v0.1.0: wheels and a source archive on a GitHub release, and images in the repository's registry.
# Run by hand, it builds them all and publishes nothing.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  source:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: pipx run build --sdist
      - name: The tag is the package's version
        if: github.event_name == 'push'
        run: test -f "dist/firstword-${GITHUB_REF_NAME#v}.tar.gz"
      - uses: actions/upload-artifact@v4
        with:
          name: dist-source
          path: dist/

  wheels:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: pipx run cibuildwheel==4.3.5 --output-dir dist
      - uses: actions/upload-artifact@v4
        with:
          name: dist-${{ matrix.runner }}
          path: dist/

  images:
    needs: [source, wheels]
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      packages: write
    strategy:
      matrix:
        include:
          - {kind: cpu, file: Dockerfile, platforms: "linux/amd64,linux/arm64"}
          - {kind: cuda, file: Dockerfile.cuda, platforms: linux/amd64}
          - {kind: edge, file: Dockerfile.edge, platforms: "linux/amd64,linux/arm64"}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Make room for the CUDA libraries
        if: matrix.kind == 'cuda'
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - uses: docker/login-action@v3
        if: github.event_name == 'push'
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - uses: docker/metadata-action@v5
        id: names
        with:
          images: ghcr.io/${{ github.repository }}
          flavor: suffix=-${{ matrix.kind }},onlatest=true
          tags: type=pep440,pattern={{version}}
      - uses: docker/build-push-action@v6
        with:
          context: .
          file: deploy/${{ matrix.file }}
          platforms: ${{ matrix.platforms }}
          build-args: EXTRAS=agent,cluster
          tags: ${{ steps.names.outputs.tags }}
          labels: ${{ steps.names.outputs.labels }}
          push: ${{ github.event_name == 'push' }}

  release:
    if: github.event_name == 'push'
    needs: images
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          pattern: dist-*
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/* --generate-notes --verify-tag
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
