# shellcheck shell=bash
# Installs Debian packages, where that is possible without asking for a password.

# Servers' and root's programs are often not on the path.
PATH=$PATH:/usr/sbin:/sbin

install_packages() {
  local as_root=(env DEBIAN_FRONTEND=noninteractive)
  ((EUID == 0)) || as_root=(sudo -n "${as_root[@]}")
  command -v apt-get >/dev/null && "${as_root[@]}" true 2>/dev/null || return 1
  echo "Installing $*" >&2
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" apt-get install -y -qq --no-install-recommends "$@" >&2
}

# need PROGRAM PACKAGE...
need() {
  command -v "$1" >/dev/null || install_packages "${@:2}"
}

make_venv() {
  python3 -c 'import ensurepip' 2>/dev/null || install_packages python3-venv
  python3 -m venv "$1"
}
