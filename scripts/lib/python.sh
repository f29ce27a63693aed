# shellcheck shell=bash
# The Python that the package is tested and checked in. PyPI's PyTorch would bring gigabytes of CUDA with it.

PYTORCH=$PWD/target/pytorch
# The backend's tests run on these releases too, each in $PYTORCH-RELEASE.
OTHER_PYTORCHES=(2.12 2.14)

create_pytorch() { # FOLDER PACKAGE...
  [[ -x $1/bin/torchrun ]] && return
  command -v micromamba >/dev/null && micromamba create -q -y -p "$1" -c conda-forge "${@:2}" numpy pip
}

install_pytorch() {
  create_pytorch "$PYTORCH" pytorch-cpu=2.13 python=3.12 || return 1
  [[ -x $PYTORCH/bin/ruff ]] ||
    "$PYTORCH/bin/pip" install -q --root-user-action ignore mypy==2.5.0 pytest==9.2.0 ruff==0.17.8
}

install_other_pytorches() {
  local release
  for release in "${OTHER_PYTORCHES[@]}"; do
    create_pytorch "$PYTORCH-$release" "pytorch-cpu=$release" || return 1
  done
}
