# shellcheck shell=bash
# Images made from local files, for a cluster that can pull nothing. Each function fills a directory.

busybox_root() {
  local program
  mkdir -p "$1"/{bin,etc,tmp}
  cp "$LAB/deb/bin/busybox" "$1/bin/"
  for program in $("$1/bin/busybox" --list); do
    [[ $program == busybox ]] || ln -s busybox "$1/bin/$program"
  done
}

# As old as a training image may be: a real glibc 2.28, and no other library.
old_root() {
  [[ -d $LAB/glibc ]] ||
    MAMBA_ROOT_PREFIX=$LAB/mamba micromamba create -y -q -p "$LAB/glibc" --override-channels -c conda-forge \
      sysroot_linux-64=2.28
  busybox_root "$1"
  mkdir "$1/lib64"
  cp -a "$LAB"/glibc/x86_64-conda-linux-gnu/sysroot/lib64/{*-2.28.so,*.so.[0-9]} "$1/lib64/"
  echo "hosts: files dns" >"$1/etc/nsswitch.conf"
}

# Debian's PostgreSQL, with what the chart expects of an image.
postgres_root() {
  local home programs
  home=$(dirname "$(dirname "$(readlink -f "$(command -v initdb)")")")
  programs=("$home"/bin/{initdb,postgres,pg_isready,psql})
  busybox_root "$1"
  cp -RP --parents "${programs[@]}" "$home"/lib/{plpgsql,dict_snowball}.so /usr/share/{postgresql,zoneinfo} "$1"
  ldd "${programs[@]}" | grep -o '/[^ ]*\.so[^ ]*' | sort -u | xargs cp -L --parents -t "$1"
  ln -s "${programs[@]}" "$1/bin/"
  printf '%s\n' root:x:0:0::/:/bin/sh postgres:x:999:999::/tmp:/bin/sh >"$1/etc/passwd"
}

install_launchers() {
  [[ -x $LAB/mpi/bin/mpirun ]] ||
    MAMBA_ROOT_PREFIX=$LAB/mamba micromamba create -y -q -p "$LAB/mpi" --override-channels -c conda-forge \
      openmpi=5 openssh >/dev/null
}

# training_root DIR STAND_IN NCCL PROGRAM...
# A shell, NCCL, the stand-in for a GPU under its three names, mpirun, sshd with a user, and what the programs need.
training_root() {
  local root=$1 launchers=("$LAB"/mpi/bin/{mpirun,prterun,prte,prted,ssh,sshd} "$LAB"/mpi/libexec/sshd-*)
  busybox_root "$root"
  cp -RP --parents "${launchers[@]}" "$LAB"/mpi/share/{prte,pmix} "$root"
  ldd "${@:2}" "${launchers[@]}" | grep -o '/[^ ]*\.so[^ :]* ' | sort -u | xargs realpath -s | xargs cp -L --parents -t "$root"
  ln -s "$LAB"/mpi/bin/{mpirun,ssh,sshd} "$root/bin/"
  cp "$2" "$root/lib/libcuda.so.1"
  ln -s libcuda.so.1 "$root/lib/libnccl.so.2"
  ln -s libcuda.so.1 "$root/lib/libnvidia-ml.so.1"
  cp "$3" "$root/lib/nvidia-nccl.so"
  echo "trainer:x:4321:4321::/dev/shm:/bin/sh" >"$root/etc/passwd"
  "$LAB/mpi/bin/ssh-keygen" -q -t ed25519 -N "" -f "$root/etc/key"
  chmod 644 "$root/etc/key"
  chmod 755 "$root"
}
