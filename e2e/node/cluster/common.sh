# shellcheck shell=sh
# What the scripts in the cluster's container share.
# shellcheck disable=SC2034
ip=$(hostname --ip-address | grep -o '[0-9]*\.[0-9.]*')
pki=/etc/kubernetes/pki pod_range=10.244.0.0/24 service_range=10.96.0.0/12

# In group system:masters, so it works whatever the authorizers are.
super_admin() {
  kubectl --kubeconfig /etc/kubernetes/super-admin.conf --request-timeout 5s "$@"
}

# usage: launch PROGRAM [ARGUMENT...]
# Runs it in the background, with its id in /run/PROGRAM.pid. /run/PROGRAM.ended appears when it ends.
launch() {
  rm -f "/run/$1.ended"
  (
    "$@" &
    echo $! > "/run/$1.pid"
    wait $! || true
    touch "/run/$1.ended"
  ) < /dev/null >> "/logs/$1.log" 2>&1 &
}

# usage: await WHAT COMMAND...
# Repeats the command until it succeeds. Gives up after five minutes, or as soon as a launched program has ended.
await() {
  what=$1 deadline=$(($(date +%s) + 300))
  shift
  while true; do
    for ended in /run/*.ended; do
      [ -e "$ended" ] || continue
      program=$(basename "$ended" .ended)
      tail --lines 15 "/logs/$program.log" >&2
      echo "$program ended while waiting until $what" >&2
      exit 1
    done
    if output=$("$@" 2>&1); then return; fi
    if [ "$(date +%s)" -gt $deadline ]; then
      printf '%s\ntimed out waiting until %s\n' "$output" "$what" >&2
      exit 1
    fi
    sleep 0.5
  done
}
