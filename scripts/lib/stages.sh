# shellcheck shell=bash
# Says where the time goes.

stage_times=()

# stage NAME COMMAND...
# `set -e` does not hold within COMMAND, so a function has to check its own steps.
stage() {
  local start=$SECONDS code=0 line
  echo "== $1"
  "${@:2}" || code=$?
  printf -v line '%5d s  %s' $((SECONDS - start)) "$1"
  ((code == 0)) || line+=" FAILED"
  stage_times+=("$line")
  return "$code"
}

print_stage_times() {
  printf '%s\n' "${stage_times[@]}"
  printf '%5d s  in all\n' "$SECONDS"
}
