# On a tag vVERSION: publishes the image and the chart, and signs both with the workflow's identity.
#
# Set the repository variable REPOSITORY to a registry and a path in it, such as registry.example.com/platform.
# For a registry other than GitHub's own, also set the secrets REGISTRY_USER and REGISTRY_PASSWORD.
#
# This workflow passes actionlint, and has not been run.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  REPOSITORY: ${{ vars.REPOSITORY }}
  CHART: charts/fieldkeeper

jobs:
  test:
    uses: ./.github/workflows/ci.yaml

  publish:
    needs: test
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
      packages: write
      id-token: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: azure/setup-helm@v4
      - uses: sigstore/cosign-installer@v3
      - name: Check the tag against the chart
        id: names
        run: |
          : "${REPOSITORY:?set the repository variable REPOSITORY}"
          version=$(yq .version "$CHART/Chart.yaml")
          if [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "::error::the tag is $GITHUB_REF_NAME, but the chart's version is $version"
            exit 1
          fi
          echo "version=$version" >> "$GITHUB_OUTPUT"
          echo "registry=${REPOSITORY%%/*}" >> "$GITHUB_OUTPUT"
      - run: make image-test
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - uses: docker/login-action@v3
        with:
          registry: ${{ steps.names.outputs.registry }}
          username: ${{ secrets.REGISTRY_USER || github.actor }}
          password: ${{ secrets.REGISTRY_PASSWORD || github.token }}
      - uses: docker/build-push-action@v6
        id: image
        with:
          context: .
          platforms: linux/amd64,linux/arm64
          push: true
          tags: ${{ env.REPOSITORY }}/fieldkeeper:${{ steps.names.outputs.version }}
          labels: org.opencontainers.image.source=${{ github.server_url }}/${{ github.repository }}
      - name: Sign the image, then publish and sign a chart that points at it
        env:
          DIGEST: ${{ steps.image.outputs.digest }}
          VERSION: ${{ steps.names.outputs.version }}
        run: |
          cosign sign --yes --recursive "$REPOSITORY/fieldkeeper@$DIGEST"
          yq --inplace '.image.repository = strenv(REPOSITORY) + "/fieldkeeper"' "$CHART/values.yaml"
          helm package "$CHART"
          helm push "fieldkeeper-$VERSION.tgz" "oci://$REPOSITORY/charts" > pushed.txt 2>&1 || { cat pushed.txt; exit 1; }
          cosign sign --yes "$REPOSITORY/charts/fieldkeeper@$(sed -n 's/^Digest: //p' pushed.txt)"
