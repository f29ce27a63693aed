# shellcheck shell=bash
# NVIDIA's own wheels, unpacked for the tests. It needs install.sh, and the repository's root.

# tests/kit/src/native.rs names the same releases. 2.26 has its own layout of profiler events, and 2.27.3 finds plugins only by name.
OLDEST_NCCL=2.24.3
NCCL_UNDER_TEST=("$OLDEST_NCCL" 2.26.5 2.27.3 2.32.7)
export RINGTUNE_TEST_WHEELS=$PWD/target

wheel_pip() {
  local tools=$PWD/target/wheel-tools
  [[ -x $tools/bin/pip ]] || make_venv "$tools" || return
  "$tools/bin/pip" "$@"
}

# install_wheel FOLDER PACKAGE
install_wheel() {
  [[ -d $RINGTUNE_TEST_WHEELS/$1/nvidia ]] || wheel_pip install -q --no-deps --target "$RINGTUNE_TEST_WHEELS/$1" "$2"
}

# The builds for CUDA 13 are half the size, and begin at 2.27.7.
install_nccl() {
  local cuda=12
  ! printf '%s\n' 2.27.7 "$1" | sort -CV || cuda=13
  install_wheel "nccl-$1" "nvidia-nccl-cu$cuda==$1"
}

install_test_wheels() {
  local release
  for release in "${NCCL_UNDER_TEST[@]}"; do install_nccl "$release" || return; done
  # A driver refuses the PTX of a newer compiler than itself, so NVRTC is the first of CUDA 12.
  install_wheel nvrtc-12.0.140 nvidia-cuda-nvrtc-cu12==12.0.140
}
