name: unstick
description: Finishes Kubernetes deletions that will not finish, with a plan and an approval
branding:
  icon: unlock
  color: blue

inputs:
  config:
    description: unstick's configuration, as YAML
    required: true
  signing-key:
    description: A secret of at least 32 characters that signs plans
    required: true
  github-token:
    description: Needs contents read, issues write, pull-requests write and checks write
    default: ${{ github.token }}

# This form builds for each job. "npm run release:action" makes one that is built already.
runs:
  using: composite
  steps:
    - uses: actions/setup-node@249970729cb0ef3589644e2896645e5dc5ba9c38 # v6.5.0
      with:
        node-version: 24
        package-manager-cache: false
    # Built from source, so that what runs is what was reviewed. No dependency's install script runs.
    - shell: bash
      working-directory: ${{ github.action_path }}
      run: |
        # A step's env reaches every part of a composite action. The build gets only what finds the registry.
        kept=()
        for name in $(compgen -e); do
          case $name in
            PATH | HOME | TMPDIR | NODE_EXTRA_CA_CERTS | SSL_CERT_FILE | npm_config_* | NPM_CONFIG_* | \
              HTTP_PROXY | HTTPS_PROXY | NO_PROXY | http_proxy | https_proxy | no_proxy) kept+=("$name=${!name}") ;;
          esac
        done
        exec env -i "${kept[@]}" sh -c 'npm ci --include=dev --ignore-scripts --no-audit --no-fund && node scripts/build.js'
    # With exec, a cancellation reaches the run, which then puts back what it borrowed.
    - shell: bash
      run: exec node "$GITHUB_ACTION_PATH/dist/action.js"
      env:
        UNSTICK_CONFIG: ${{ inputs.config }}
        UNSTICK_SIGNING_KEY: ${{ inputs.signing-key }}
        GITHUB_TOKEN: ${{ inputs.github-token }}
