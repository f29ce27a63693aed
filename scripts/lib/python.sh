# shellcheck shell=bash
# The Python that the package is tested and checked in. PyPI's PyTorch would bring gigabytes of CUDA with it.

PYTORCH=$PWD/target/pytorch

install_pytorch() {
  if [[ ! -x $PYTORCH/bin/torchrun ]]; then
    command -v micromamba >/dev/null || return 1
    micromamba create -q -y -p "$PYTORCH" -c conda-forge pytorch-cpu=2.13 python=3.12 numpy pip || return 1
  fi
  [[ -x $PYTORCH/bin/ruff ]] ||
    "$PYTORCH/bin/pip" install -q --root-user-action ignore mypy==2.5.0 pytest==9.2.0 ruff==0.17.8
}
