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

need_venv() {
  python3 -c 'import ensurepip' 2>/dev/null || install_packages python3-venv
}

make_venv() {
  need_venv && python3 -m venv "$1"
}

# Installs what package.json names, from the repository's root.
need_node_packages() {
  need npm nodejs npm || return 1
  node -e 'process.exit(parseInt(process.versions.node) < 20 ? 1 : 0)' || return 1
  [[ node_modules/.package-lock.json -nt package-lock.json ]] || npm ci --silent --no-audit --no-fund
}

# need_prometheus DIRECTORY
# Debian's package is unpacked there, since installing it would start a server on every address.
need_prometheus() {
  PATH=$PATH:$1/usr/bin
  if command -v prometheus >/dev/null && command -v promtool >/dev/null; then return; fi
  command -v apt-get >/dev/null && mkdir -p "$1" || return 1
  (
    cd "$1" && { ((EUID != 0)) || apt-get update -qq; } || exit 1
    # From Debian 13 on, promtool is a package of its own.
    for program in prometheus promtool; do
      [[ -x usr/bin/$program ]] || { apt-get download -qq "$program" && dpkg -x "$program"_*.deb .; } || exit 1
    done
  ) >&2
}

# need_conda PROGRAM PACKAGE, from the repository's root.
need_conda() {
  local prefix=$PWD/target/conda/$1
  PATH=$PATH:$prefix/bin
  command -v "$1" >/dev/null && return
  command -v micromamba >/dev/null || { echo "Install $1, or micromamba to have it fetched." >&2 && return 1; }
  micromamba create -q -y -p "$prefix" --override-channels -c conda-forge "$2" >&2
}
