#!/bin/sh
# A whole single-node Kubernetes cluster in one Docker container, which ends by itself after half an hour.
set -eu
here=$(dirname "$(realpath "$0")")
. "$here/host.sh"

usage='usage:
  cluster.sh start NAME BIN KUBECTL            in an empty folder; leaves kubeconfig and logs/, and prints the IP
  cluster.sh load NAME IMAGE                   copies a Docker image into the node
  cluster.sh restart-apiserver NAME [FLAG...]  these flags replace those of an earlier restart
  cluster.sh stop NAME                         also after a start that failed

With CLUSTER_DNS=true at the start, pods look up names in the hosts files that you put in /run/hosts on the node.'

fail() {
  echo "$1" >&2
  exit 1
}

start() {
  bin=$1 kubectl=$2
  [ -z "$(ls -A)" ] || fail "$PWD is not empty"
  ! docker container inspect "$name" > /dev/null 2>&1 || fail "container $name exists already"
  [ -x /usr/lib/cni/ptp ] || fail "/usr/lib/cni/ptp is missing; Debian's containernetworking-plugins brings it"
  # One mount each, since they may be links to anywhere.
  set --
  for program in kubectl etcd kubeadm kube-apiserver kube-controller-manager kube-scheduler kubelet kube-proxy; do
    if [ $program = kubectl ]; then file=$kubectl; else file=$bin/$program; fi
    [ -f "$file" ] || fail "$file is missing"
    set -- "$@" --volume "$(realpath "$file"):/opt/bin/$program:ro"
  done

  mkdir logs
  make_images > /dev/null
  dns_settings=
  if [ "${CLUSTER_DNS:-}" = true ]; then
    dns_address=10.245.0.10
    dns_settings=$(printf '%s\n' "clusterDNS: [$dns_address]" 'clusterDomain: cluster.local' 'resolvConf: ""')
    set -- "$@" --env DNS_ADDRESS=$dns_address
  fi
  write_configuration <<END
authentication: {x509: {clientCAFile: /etc/kubernetes/pki/ca.crt}}
$dns_settings
END
  # Debian's iptables is a link through /etc/alternatives.
  run_node 1800 cluster/boot.sh "$@" --hostname control-plane \
    --volume "$PWD/logs:/logs" --volume /etc/alternatives:/etc/alternatives:ro \
    --env PATH=/opt/bin:/usr/sbin:/usr/bin --env KUBECONFIG=/etc/kubernetes/admin.conf --env GOGC > /dev/null

  deadline=$(($(date +%s) + 600))
  until grep -qsx ready logs/boot.log; do
    if [ "$(docker inspect --format '{{.State.Running}}' "$name")" != true ] || [ "$(date +%s)" -gt $deadline ]; then
      tail --verbose --lines 15 logs/* >&2 || docker logs "$name" >&2
      fail "cluster $name did not start: $(tail --lines 1 logs/boot.log)"
    fi
    sleep 0.5
  done
  (umask 077 && docker exec "$name" cat /etc/kubernetes/admin.conf > kubeconfig)
  docker inspect --format '{{.NetworkSettings.Networks.bridge.IPAddress}}' "$name"
}

load() {
  docker image inspect "$1" > /dev/null
  docker save "$1" |
    docker exec --interactive "$name" timeout 120 ctr --namespace k8s.io images import --snapshotter native - >&2
}

stop() {
  if docker container inspect "$name" > /dev/null 2>&1; then docker rm --force "$name" > /dev/null; fi
  for image in "$name" "portcullis.test/pod:$name"; do
    if docker image inspect "$image" > /dev/null 2>&1; then docker rmi "$image" > /dev/null; fi
  done
}

[ $# -ge 2 ] || fail "$usage"
action=$1 name=$2
shift 2
case $action/$# in
  start/2) start "$@" ;;
  load/1) load "$1" ;;
  restart-apiserver/*) docker exec "$name" sh /scripts/cluster/apiserver.sh "$@" ;;
  stop/0) stop ;;
  *) fail "$usage" ;;
esac
