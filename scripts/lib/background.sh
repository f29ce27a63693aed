# shellcheck shell=bash
# Runs commands beside the script, and keeps their output apart.

declare -A background_pids background_logs

# in_background NAME COMMAND...
# It gets a process group, so that all of it can be ended.
in_background() {
  background_logs[$1]=$(mktemp)
  set -m
  "${@:2}" </dev/null >"${background_logs[$1]}" 2>&1 &
  background_pids[$1]=$!
  set +m
}

# await_background NAME: prints its output and gives its status, if it was started.
await_background() {
  local code=0
  [[ -n ${background_pids[$1]:-} ]] || return 0
  wait "${background_pids[$1]}" || code=$?
  unset "background_pids[$1]"
  cat "${background_logs[$1]}"
  return "$code"
}

end_background() {
  local pid
  for pid in "${background_pids[@]}"; do kill -- "-$pid" 2>/dev/null || true; done
  rm -f "${background_logs[@]}"
}
