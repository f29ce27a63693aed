name: Tools
description: What the scripts expect of a machine, beyond Debian and Rust
runs:
  using: composite
  steps:
    - uses: actions/setup-node@v4
      with:
        node-version: 20
    - uses: mamba-org/setup-micromamba@v2
      with:
        init-shell: none
    - shell: bash
      run: |
        rustup component add clippy rustfmt
        git config --global --add safe.directory '*'
