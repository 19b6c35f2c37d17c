name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions:
  contents: read

jobs:
  check:
    uses: ./.github/workflows/ci.yml

  publish:
    needs: check
    runs-on: ubuntu-latest
    timeout-minutes: 30
    environment: release
    permissions:
      # The Action's tag, and the release.
      contents: write
      # npm's login and provenance.
      id-token: write
      # The image and the chart.
      packages: write
    defaults:
      run:
        shell: bash
    # No cache is used, since other workflows can write to it. npm comes late, since it takes a version only once.
    steps:
      - uses: actions/checkout@fbc6f3992d24b796d5a048ff273f7fcc4a7b6c09 # v5.1.0
        with:
          persist-credentials: false
          fetch-depth: 0
      - uses: actions/setup-node@249970729cb0ef3589644e2896645e5dc5ba9c38 # v6.5.0
        with:
          node-version: 24
          package-manager-cache: false
      - name: Check the tag
        run: |
          version=$(node -p 'require("./package.json").version')
          if [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "The tag is $GITHUB_REF_NAME, but package.json has $version. Tag the commit that has the version." >&2
            exit 1
          fi
          {
            echo "VERSION=$version"
            echo "PACKAGES=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}"
          } >> "$GITHUB_ENV"
      - name: Install
        run: npm ci --ignore-scripts --no-audit --no-fund
      - name: Publish the image
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          docker buildx create --use
          docker buildx build . --push --tag "$PACKAGES/unstick:$VERSION" --sbom=true --provenance=mode=max \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --metadata-file "$RUNNER_TEMP/image.json"
          docker logout ghcr.io
      - name: Make the files
        run: |
          digest=$(node -p 'require(process.argv[1])["containerimage.digest"]' "$RUNNER_TEMP/image.json")
          npm run release -- "$GITHUB_REPOSITORY" "$PACKAGES/unstick@$digest" "$RUNNER_TEMP/release"
      - name: Publish the chart
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          helm push "$RUNNER_TEMP/release/assets/unstick-chart-$VERSION.tgz" "oci://$PACKAGES/charts"
      - name: Publish the Action
        env:
          GH_TOKEN: ${{ github.token }}
        run: git -c credential.helper='!gh auth git-credential' push origin "refs/tags/$(cat "$RUNNER_TEMP/release/action-tag")"
      - name: Publish the command
        run: npm publish "$RUNNER_TEMP/release/assets/unstick-$VERSION.tgz" --provenance --access public
      - name: Publish the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh release create "$GITHUB_REF_NAME" "$RUNNER_TEMP"/release/assets/* --verify-tag \
            --title "unstick $VERSION" --notes-file "$RUNNER_TEMP/release/notes.md"
