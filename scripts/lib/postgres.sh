# shellcheck shell=bash
# A throwaway PostgreSQL server on loopback.

# Puts the server's programs on the path. Debian keeps them off it.
find_postgres() {
  local directory
  for directory in /usr/lib/postgresql/*/bin; do
    [[ ! -x $directory/initdb ]] || PATH=$directory:$PATH
  done
  command -v initdb >/dev/null
}

# PostgreSQL refuses to run as root.
as_postgres_owner() {
  if ((EUID == 0)); then (cd / && runuser -u nobody -- "$@"); else "$@"; fi
}

# Exports RINGTUNE_TEST_POSTGRES.
start_postgres() {
  local password port
  postgres_home=$(mktemp -d /tmp/ringtune-postgres.XXXXXX)
  password=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
  echo "$password" >"$postgres_home/password"
  ((EUID != 0)) || chown -R nobody "$postgres_home"
  as_postgres_owner initdb --no-sync --no-locale -E UTF8 -U ringtune -A scram-sha-256 \
    --pwfile "$postgres_home/password" "$postgres_home/data" >/dev/null
  for _ in {1..5}; do
    port=$((30000 + RANDOM % 2000))
    if as_postgres_owner pg_ctl start -s -D "$postgres_home/data" -l "$postgres_home/log" \
      -o "-h 127.0.0.1 -p $port -k $postgres_home -c max_connections=500"; then
      export RINGTUNE_TEST_POSTGRES=postgres://ringtune:$password@127.0.0.1:$port/postgres
      return
    fi
  done
  cat "$postgres_home/log" >&2
  return 1
}

stop_postgres() {
  [[ -n ${postgres_home:-} ]] || return 0
  as_postgres_owner pg_ctl stop -s -m immediate -D "$postgres_home/data" || true
  rm -rf "$postgres_home"
}
