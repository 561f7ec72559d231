name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      matrix:
        # The oldest that is supported, and the image's.
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/cache@v4
        with:
          path: ~/.cache/fieldkeeper
          key: tools-${{ runner.os }}-${{ runner.arch }}-${{ hashFiles('tests/testbed/tools.py') }}
      - run: make lint
      - run: make test

  # Needs the repository variable REGISTRY, a host name. For a registry other than GitHub's own, also set the
  # secrets REGISTRY_USER and REGISTRY_PASSWORD.
  publish:
    if: github.ref_type == 'tag'
    needs: test
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: read
      packages: write
    env:
      REGISTRY: ${{ vars.REGISTRY }}
      CHART: charts/fieldkeeper
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: azure/setup-helm@v4
      - name: Check the tag against the chart, and name what is published
        run: |
          : "${REGISTRY:?set the repository variable REGISTRY}"
          version=$(yq .version "$CHART/Chart.yaml")
          if [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "::error::the tag is $GITHUB_REF_NAME, but the chart's version is $version"
            exit 1
          fi
          echo "VERSION=$version" >> "$GITHUB_ENV"
          echo "PREFIX=$REGISTRY/${GITHUB_REPOSITORY_OWNER,,}" >> "$GITHUB_ENV"
      - run: make image-test
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - uses: docker/login-action@v3
        with:
          registry: ${{ env.REGISTRY }}
          username: ${{ secrets.REGISTRY_USER || github.actor }}
          password: ${{ secrets.REGISTRY_PASSWORD || github.token }}
      - uses: docker/build-push-action@v6
        with:
          context: .
          platforms: linux/amd64,linux/arm64
          push: true
          tags: ${{ env.PREFIX }}/fieldkeeper:${{ env.VERSION }}
          labels: org.opencontainers.image.source=${{ github.server_url }}/${{ github.repository }}
      - name: Publish the chart, pointing at that image
        run: |
          yq --inplace '.image.repository = strenv(PREFIX) + "/fieldkeeper"' "$CHART/values.yaml"
          helm package "$CHART"
          helm push "fieldkeeper-$VERSION.tgz" "oci://$PREFIX/charts"
